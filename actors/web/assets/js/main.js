import { token } from "./api.js";
import { language } from "./i18n.js";
import { applyTheme } from "./preferences.js";

const root = /** @type {HTMLElement} */ (document.getElementById("app"));
document.documentElement.lang = language;
applyTheme();
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", applyTheme);
followKeyboard();
installWorker();

const linkedCode = () => new URLSearchParams(location.hash.slice(1)).get("pair");
const code = linkedCode();
if (code) history.replaceState(null, "", location.pathname);
addEventListener("hashchange", () => linkedCode() && location.reload());
if (code || !token()) await (await import("./views/pair.js")).pair(root, code);
(await import("./shell.js")).start(root);

/** iOS lays its keyboard over the page instead of making the page smaller. */
function followKeyboard() {
  const viewport = visualViewport;
  viewport?.addEventListener("resize", () => {
    if (viewport.scale > 1) return;
    root.style.height = `${viewport.height}px`;
    scrollTo(0, 0);
  });
}

/** Browsers offer workers only over HTTPS and on localhost. The app works without one. */
function installWorker() {
  const rules = { createScriptURL: () => "worker.js" };
  const policy = typeof trustedTypes === "undefined" ? rules : trustedTypes.createPolicy("worker", rules);
  navigator.serviceWorker?.register(policy.createScriptURL("")).catch(() => {});
}
