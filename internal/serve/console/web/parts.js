// The pieces that the views are made of.

import { afterPause } from "./api.js";
import { h, the } from "./dom.js";

/** @import { Child } from "./dom.js" */
/** @import { Visit } from "./types.js" */

/**
 * @param {string} title
 * @param {string} about
 * @param {Child[]} controls
 */
export const heading = (title, about, ...controls) =>
  h("div", { class: "heading" }, h("div", {}, h("h1", {}, title), about && h("p", {}, about)), ...controls);

/**
 * @param {string} title
 * @param {Child} content
 * @param {Child[]} controls
 */
export const card = (title, content, ...controls) =>
  h("section", { class: "card" }, title && h("header", {}, h("h2", {}, title), ...controls), content);

/** @param {Child[]} content */
export const padded = (...content) => h("div", { class: "padded" }, ...content);

/** What stands where there is nothing to show. @param {Child[]} words */
export const empty = (...words) => h("p", { class: "empty" }, ...words);

/**
 * @param {string} text
 * @param {"" | "good" | "warn" | "bad" | "hollow"} tone
 */
export const chip = (text, tone = "") => h("span", { class: `chip ${tone}` }, text);

/**
 * A link to a view. The parts of its path may be any text.
 * @param {string} text
 * @param {string[]} path
 */
export const link = (text, ...path) => h("a", { href: `#/${path.map(encodeURIComponent).join("/")}` }, text);

/**
 * @param {string[]} columns A name that ends in # is of numbers.
 * @param {Child[][]} rows
 * @param {string[]} keys They tell the rows apart, if those can change places.
 */
export function table(columns, rows, keys = []) {
  const labels = columns.map((name) => name.replace(/#$/, ""));
  const classes = columns.map((name) => name.endsWith("#") && "numeric");
  return h(
    "table",
    { class: columns.length > 3 && "wide" },
    h("thead", {}, h("tr", {}, labels.map((label, i) => h("th", { class: classes[i] }, label)))),
    h("tbody", {}, rows.map((cells, r) => h("tr", { "data-key": keys[r] }, cells.map((cell, i) => h("td", { class: classes[i], "data-label": labels[i] }, cell))))),
  );
}

/** Names with values. Those with none are left out. @param {[string, Child][]} pairs */
export function facts(...pairs) {
  const known = pairs.filter(([, value]) => (Array.isArray(value) ? value.length : value));
  return h("dl", {}, known.map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]));
}

/**
 * @param {string} hint
 * @param {() => void} changed
 */
export const searchBox = (hint, changed, value = "") =>
  h("input", { type: "search", placeholder: hint, "aria-label": hint, spellcheck: "false", value, input: afterPause(changed) });

/**
 * @param {string} text
 * @param {() => void} changed
 */
export function checkbox(text, changed, checked = false) {
  const input = h("input", { type: "checkbox", checked, change: changed });
  return { input, element: h("label", {}, input, text) };
}

/**
 * @param {string} label
 * @param {[string, string][]} options Values, with their names.
 * @param {() => void} changed
 * @param {string | null} value
 */
export const menu = (label, options, changed, value) =>
  h("select", { "aria-label": label, change: changed }, options.map(([option, name]) => h("option", { value: option, selected: option === value }, name)));

/**
 * A button that asks for a file.
 * @param {string} text
 * @param {(file: File) => unknown} chosen
 */
export function fileButton(text, chosen) {
  const change = () => {
    if (input.files?.length) chosen(input.files[0]);
    input.value = ""; // so that the same file can be chosen again
  };
  const input = h("input", { type: "file", hidden: true, change });
  return h("span", {}, h("button", { click: () => input.click() }, text), input);
}

/**
 * Shows a dialog until it is closed or its view is left.
 * @param {string} title
 * @param {Child[]} content
 */
export function dialog(title, ...content) {
  const close = h("button", { click: () => element.close() }, "Close");
  /** @type {HTMLDialogElement} */
  const element = h("dialog", { "aria-label": title, close: () => element.remove() }, card(title, padded(...content), close));
  the("main").append(element);
  element.showModal();
  return element;
}

/** Tells of something until that is dismissed, in whichever view, and without taking the focus. @param {Child} content */
export function notice(content) {
  /** @type {HTMLElement} */
  const element = h("div", { class: "card" }, content, h("button", { click: () => element.remove() }, "Dismiss"));
  the("#notices").append(element);
}

/** Steps through the list before it, whose pages each name the start of the next. The address keeps its filter and its page. */
export class Pager {
  #starts;
  #next = "";
  #isTurning = false;
  #visit;
  #filter;
  #turned;
  #page = h("span", { role: "status" });
  #back;
  #on;

  /**
   * @param {Visit} visit
   * @param {() => Record<string, string>} filter
   * @param {() => void} turned
   */
  constructor(visit, filter, turned, [back, on] = ["Previous", "Next"]) {
    this.#visit = visit;
    this.#filter = filter;
    this.#turned = turned;
    this.#starts = visit.params.getAll("from");
    // A button that is disabled would lose the focus, so these only say that they are.
    this.#back = h("button", { click: () => this.#starts.length && this.#turn(this.#starts.slice(0, -1), "pushState") }, back);
    this.#on = h("button", { click: () => this.#next && this.#turn([...this.#starts, this.#next], "pushState") }, on);
    this.element = h("div", { class: "pager", hidden: true }, this.#page, this.#back, this.#on);
  }

  get after() {
    return this.#starts.at(-1) ?? "";
  }

  /** Takes the start of the page after the one that has just come, if there is one. */
  loaded(next = "", remark = "") {
    const text = `Page ${this.#starts.length + 1}${remark}`;
    if (this.#page.textContent !== text) this.#page.textContent = text;
    this.#next = next;
    this.#back.ariaDisabled = String(!this.#starts.length);
    this.#on.ariaDisabled = String(!next);
    this.element.hidden = !this.#starts.length && !next;
    if (this.#isTurning) this.#revealTop();
    this.#isTurning = false;
  }

  /** The focus stays on the button, so that a key can turn page after page. */
  #revealTop() {
    const list = this.element.previousElementSibling;
    list?.scrollTo(0, 0);
    if (list && list.getBoundingClientRect().top < 0) list.scrollIntoView();
  }

  /** For when the filter has changed. */
  restart() {
    this.#turn([], "replaceState");
  }

  /**
   * @param {string[]} starts
   * @param {"pushState" | "replaceState"} how
   */
  #turn(starts, how) {
    if (this.#visit.signal.aborted) return;
    this.#starts = starts;
    this.#isTurning = how === "pushState";
    this.#next = "";
    this.#on.ariaDisabled = "true";
    const params = new URLSearchParams([...Object.entries(this.#filter()).filter(([, value]) => value), ...starts.map((start) => ["from", start])]);
    history[how](null, "", location.hash.split("?")[0].replace(/^$/, "#/") + (params.size ? `?${params}` : ""));
    this.#turned();
  }
}
