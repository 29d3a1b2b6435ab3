// This device's notifications.

import { get, request } from "./api.js";
import { t } from "./i18n.js";
import { recall, remember } from "./preferences.js";

export const canPush = "PushManager" in window && "serviceWorker" in navigator;

/** A device that was paired again has a subscription which the daemon no longer knows. */
export async function isPushOn() {
  if (!canPush || !recall("push", false)) return false;
  const registration = await navigator.serviceWorker.getRegistration();
  return Boolean(await registration?.pushManager.getSubscription());
}

export async function turnPushOn() {
  if ((await Notification.requestPermission()) !== "granted") throw new Error(t.pushBlocked);
  const [{ key }, { pushManager }] = await Promise.all([get("api/push"), navigator.serviceWorker.ready]);
  // An older subscription may be bound to another daemon's key.
  await (await pushManager.getSubscription())?.unsubscribe();
  const subscription = await pushManager.subscribe({ userVisibleOnly: true, applicationServerKey: key });
  await request("PUT", "api/push", { body: subscription });
  remember("push", true);
}

export async function turnPushOff() {
  await request("DELETE", "api/push");
  remember("push", false);
  const { pushManager } = await navigator.serviceWorker.ready;
  await (await pushManager.getSubscription())?.unsubscribe();
}
