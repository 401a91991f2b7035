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

/**
 * Replaces an element's children.
 * @param {Element} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
  const all = document.createDocumentFragment();
  for (const child of children.flat(2)) if (child) all.append(child);
  element.replaceChildren(all);
}

/**
 * Fills an element that is redrawn on a timer, unless that would take a link from under the keyboard, or drop selected text.
 * @param {Element} element
 * @param {Child[]} children
 */
export function refill(element, ...children) {
  const selection = getSelection();
  const selected = selection && !selection.isCollapsed && element.contains(selection.anchorNode);
  if (!selected && !element.querySelector(":focus-visible, :active")) fill(element, ...children);
}

/**
 * Returns an element that index.html has.
 * @param {string} selector
 */
export function the(selector) {
  return /** @type {HTMLElement} */ (document.querySelector(selector));
}
