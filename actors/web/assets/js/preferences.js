// What this browser remembers.

/**
 * @template Value
 * @param {string} key
 * @param {Value} fallback
 * @returns {Value}
 */
export function recall(key, fallback) {
  return JSON.parse(localStorage.getItem(key) ?? "null") ?? fallback;
}

/**
 * @param {string} key
 * @param {unknown} value Nothing, or an empty string, forgets the key.
 */
export function remember(key, value) {
  if (value) localStorage.setItem(key, JSON.stringify(value));
  else localStorage.removeItem(key);
}

export function applyTheme() {
  document.documentElement.dataset.theme = recall("theme", "");
  const color = getComputedStyle(document.body).backgroundColor;
  document.querySelector("meta[name=theme-color]")?.setAttribute("content", color);
}
