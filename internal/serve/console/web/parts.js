// The pieces that the views are made of.

import { afterPause } from "./api.js";
import { h } from "./dom.js";

/** @import { Child } from "./dom.js" */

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
 */
export function table(columns, rows) {
  const classes = columns.map((name) => name.endsWith("#") && "numeric");
  return h(
    "table",
    {},
    h("thead", {}, h("tr", {}, columns.map((name, i) => h("th", { class: classes[i] }, name.replace(/#$/, ""))))),
    h("tbody", {}, rows.map((cells) => h("tr", {}, cells.map((cell, i) => h("td", { class: classes[i] }, cell))))),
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

/** Steps through a list whose pages each name the start of the next. */
export class Pager {
  #starts = [""];
  #next = "";

  /** @param {() => void} turned */
  constructor(turned) {
    this.back = h("button", { click: () => this.#turn(this.#starts.slice(0, -1)) }, "Previous");
    this.on = h("button", { click: () => this.#turn([...this.#starts, this.#next]) }, "Next");
    this.page = h("span");
    this.element = h("div", { class: "pager", hidden: true }, this.page, this.back, this.on);
    this.turned = turned;
  }

  get after() {
    return this.#starts.at(-1) ?? "";
  }

  /** Takes the start of the page after the one that has just come, if there is one. */
  loaded(next = "") {
    this.#next = next;
    this.page.textContent = `Page ${this.#starts.length}`;
    this.back.disabled = this.#starts.length === 1;
    this.on.disabled = !next;
    this.element.hidden = this.back.disabled && this.on.disabled;
  }

  restart() {
    this.#turn([""]);
  }

  /** @param {string[]} starts */
  #turn(starts) {
    this.#starts = starts;
    this.back.disabled = this.on.disabled = true;
    this.turned();
  }
}
