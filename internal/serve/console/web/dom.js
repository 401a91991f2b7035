// Every element is made here. A string child becomes a text node, so no text can ever become markup.

/**
 * @typedef {Node | string | false | null | undefined} Leaf
 * @typedef {Leaf | Leaf[] | Leaf[][]} Child
 * @typedef {Record<string, string | number | boolean | undefined | ((event: any) => unknown)>} Attributes
 *   A function is a listener for the event of that name.
 */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  return build(document.createElement(tag), attributes, children);
}

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes = {}, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== undefined && value !== false) element.setAttribute(name, value === true ? "" : String(value));
  }
  fill(element, ...children);
  return element;
}

/** These are invisible, and can make a rule read as something that it is not. */
export const BIDI_CONTROL = /(\p{Bidi_Control})/gu;

/** @param {string} text */
export const spelledOut = (text) => text.replace(BIDI_CONTROL, (c) => `<U+${c.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}>`);

/**
 * Replaces an element's children.
 * @param {Element} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
  const all = document.createDocumentFragment();
  for (const child of children.flat(2)) if (child) all.append(typeof child === "string" ? spelledOut(child) : child);
  element.replaceChildren(all);
}

/**
 * Fills an element that is redrawn on a timer. It changes only what differs, so the focus and any selected text stay.
 * A child with a data-key keeps its element wherever it moves.
 * @param {HTMLElement} element
 * @param {Child[]} children
 */
export function refill(element, ...children) {
  keepingFocus(element, () => patchChildren(element, h("div", {}, ...children)));
}

/**
 * Makes some nodes an element's children, and leaves alone those that are in their places already.
 * @param {HTMLElement} element
 * @param {Element[]} children
 */
export function arrange(element, children) {
  keepingFocus(element, () => {
    for (const child of [...element.children]) if (!children.includes(child)) child.remove();
    children.forEach((child, i) => element.children[i] !== child && element.insertBefore(child, element.children[i] ?? null));
  });
}

/**
 * If a change takes away what has the focus, the element gets it, so that the keyboard need not start again from the top of the page.
 * @param {HTMLElement} element
 * @param {() => void} change
 */
function keepingFocus(element, change) {
  const focused = document.activeElement;
  change();
  if (!(focused instanceof HTMLElement) || focused === document.activeElement) return;
  if (!focused.isConnected) element.tabIndex = -1;
  (focused.isConnected ? focused : element).focus({ preventScroll: true });
}

/** @param {Node} node */
const keyOf = (node) => (node instanceof Element ? node.getAttribute("data-key") : null);

/**
 * @param {Element} element
 * @param {Element} model
 */
function patchChildren(element, model) {
  const keyed = new Map([...element.childNodes].map((child) => [keyOf(child), child]));
  const wanted = [...model.childNodes];
  wanted.forEach((next, i) => {
    const here = element.childNodes[i] ?? null;
    const old = keyOf(next) === null ? here : keyed.get(keyOf(next));
    const node = old && old.nodeName === next.nodeName && keyOf(old) === keyOf(next) ? patch(old, next) : next;
    if (node !== here) element.insertBefore(node, here);
  });
  while (element.childNodes.length > wanted.length) element.lastChild?.remove();
}

/**
 * @param {ChildNode} node
 * @param {ChildNode} model
 */
function patch(node, model) {
  if (node instanceof Element && model instanceof Element) {
    for (const name of node.getAttributeNames()) if (!model.hasAttribute(name)) node.removeAttribute(name);
    for (const { name, value } of model.attributes) if (node.getAttribute(name) !== value) node.setAttribute(name, value);
    patchChildren(node, model);
  } else if (node.nodeValue !== model.nodeValue) node.nodeValue = model.nodeValue;
  return node;
}

/**
 * Has the browser save a file.
 * @param {string} name
 * @param {BlobPart} content
 */
export function download(name, content) {
  // With any other type, a document could be opened as a page of ours.
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/**
 * Returns an element that index.html has.
 * @param {string} selector
 */
export function the(selector) {
  return /** @type {HTMLElement} */ (document.querySelector(selector));
}
