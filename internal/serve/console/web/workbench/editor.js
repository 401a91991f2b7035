import { colour, controlMarks, offsetOf } from "../code.js";
import { fill, h } from "../dom.js";

/** @import { Language } from "../code.js" */
/** @import { Mark, Place } from "../types.js" */

/** A plain textarea, whose own letters are transparent, over a coloured copy of its text. */
export class Editor {
  #language;
  #copy = h("pre", { "aria-hidden": "true" });
  #numbers = h("pre", { class: "numbers", "aria-hidden": "true" });
  #problems = h("div", { class: "problems", role: "status" });
  #input;

  /**
   * @param {string} label
   * @param {Language} language
   * @param {() => void} edited
   */
  constructor(label, language, edited) {
    this.#language = language;
    const input = () => {
      this.#paint([]);
      edited();
    };
    this.#input = h("textarea", { "aria-label": label, spellcheck: "false", autocapitalize: "off", wrap: "off", input });
    const sheet = h("div", { class: "sheet" }, this.#numbers, h("div", { class: "text" }, this.#copy, this.#input));
    this.scroller = h("div", { class: "scroller" }, sheet);
    this.element = h("div", { class: `editor ${language}` }, this.scroller, this.#problems);
  }

  get text() {
    return this.#input.value;
  }

  set text(text) {
    this.#input.value = text;
    this.scroller.scrollTo(0, 0);
    this.mark([]);
  }

  /** Underlines mistakes and warnings, and lists them below. @param {Mark[]} marks */
  mark(marks) {
    this.#paint(marks);
    fill(
      this.#problems,
      [...marks, ...controlMarks(this.text)].map((mark) =>
        h("button", { class: mark.warning ? "warn" : "bad", click: () => this.goTo(mark) }, h("code", {}, `${mark.line}:${mark.column}`), mark.message),
      ),
    );
  }

  /** Selects the word at a place. @param {Place} place */
  goTo(place) {
    const at = offsetOf(this.text, place);
    this.#input.focus({ preventScroll: true });
    this.#input.setSelectionRange(at, at + (/^\S*/.exec(this.text.slice(at, at + 200))?.[0].length ?? 0));
    this.scroller.scrollTop = (place.line - 3) * parseFloat(getComputedStyle(this.#copy).lineHeight);
    this.element.scrollIntoView({ block: "nearest" });
  }

  /** @param {Mark[]} marks */
  #paint(marks) {
    // A last line that is empty needs something in it to have a height.
    fill(this.#copy, colour(this.text, this.#language, marks), " ");
    this.#numbers.textContent = this.text.split("\n").map((_, i) => i + 1).join("\n");
  }
}
