// Shows notifications, and keeps the app's own files so that it opens while the daemon is away.

const worker = /** @type {ServiceWorkerGlobalScope} */ (/** @type {unknown} */ (self));

worker.addEventListener("install", () => worker.skipWaiting());
worker.addEventListener("activate", (event) => event.waitUntil(worker.clients.claim()));

worker.addEventListener("fetch", (event) => {
  // Calls to the API have no destination, so no data is ever kept.
  if (["document", "script", "style", "image"].includes(event.request.destination)) {
    event.respondWith(freshOrKept(event.request));
  }
});

worker.addEventListener("push", (event) => {
  const { title, body, session } = event.data?.json() ?? { title: "tetherline" };
  const options = { body, tag: session ?? "notice", renotify: true, icon: "icon-192.png", data: session };
  event.waitUntil(worker.registration.showNotification(title, options));
});

worker.addEventListener("notificationclick", (event) => {
  event.notification.close();
  event.waitUntil(reveal(event.notification.data));
});

/** @param {Request} request */
async function freshOrKept(request) {
  const cache = await caches.open("app");
  const fresh = await fetch(request).catch(() => Response.error());
  if (!fresh.ok) return (await cache.match(request)) ?? fresh;
  await cache.put(request.url.replace(/#.*/, ""), fresh.clone());
  return fresh;
}

/** @param {string | null} session */
async function reveal(session) {
  const address = session ? `./#/chat?${new URLSearchParams({ session })}` : "./";
  const [open] = await worker.clients.matchAll({ type: "window" });
  await (open ? (await open.focus()).navigate(address) : worker.clients.openWindow(address));
}
