// Building elements. Strings only ever become text nodes and attribute values.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, unknown>} attributes A function is the listener for the event of its name.
 * @param {...Child} children
 */
export function h(tag, attributes = {}, ...children) {
  return dress(document.createElement(tag), attributes, children);
}

/**
 * @param {string} tag
 * @param {Record<string, unknown>} attributes
 * @param {...Child} children
 */
export function svg(tag, attributes, ...children) {
  return dress(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * @param {Element} element
 * @param {...Child} children
 */
export function fill(element, ...children) {
  element.replaceChildren();
  append(element, children);
}

/**
 * The address of a view.
 * @param {string} view
 * @param {Record<string, string>} query
 */
export function route(view, query = {}) {
  return `#/${view}?${new URLSearchParams(query)}`.replace(/\?$/, "");
}

/**
 * Wraps `work` so that calls made while it runs lead to one more run, and never to two at once.
 * @param {() => Promise<void>} work
 */
export function coalesce(work) {
  let last = Promise.resolve();
  let queued = false;
  const run = () => {
    queued = false;
    return work();
  };
  return () => {
    if (!queued) last = last.then(run, run);
    queued = true;
    return last;
  };
}

/**
 * @template {Element} Kind
 * @param {Kind} element
 * @param {Record<string, unknown>} attributes
 * @param {Child[]} children
 */
function dress(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, /** @type {EventListener} */ (value));
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value !== undefined) element.setAttribute(name, String(value));
  }
  append(element, children);
  return element;
}

/**
 * @param {Element} element
 * @param {Child} child
 */
function append(element, child) {
  if (Array.isArray(child)) child.forEach((each) => append(element, each));
  else if (child) element.append(child);
}
