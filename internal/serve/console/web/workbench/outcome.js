import { fill, h } from "../dom.js";
import * as format from "../format.js";
import { card, checkbox, empty } from "../parts.js";
import { detailOf, summaryOf } from "./detail.js";
import { storyOf } from "./story.js";
import { legend, timeline } from "./timeline.js";

/** @import { Child } from "../dom.js" */
/** @import { Input, Place, Verdict } from "../types.js" */
/** @import { Item, Story } from "./story.js" */

/** The timeline and the explanation of a run, which share a choice of one input or item. */
export class Outcome {
  /** @type {Story} */
  #story = { inputs: [], lanes: [], items: new Map(), links: [] };
  /** @type {{input?: Input, item?: Item}} */
  #chosen = {};
  #totals = h("span", { class: "totals" });
  #notices = h("div", { class: "problems" });
  #canvas = h("div", { class: "canvas" });
  #list = h("div", { class: "inputs" });
  #detail = h("div", { class: "detail" });
  #even = checkbox("Space evenly", () => this.#draw());
  #drawnWidth = 0;
  #goTo;

  /**
   * @param {((place: Place) => void) | undefined} goTo Shows a place in the query, if that is on the page.
   * @param {Child} controls
   * @param {AbortSignal} signal
   */
  constructor(goTo, controls, signal) {
    this.#goTo = goTo;
    this.element = h(
      "div",
      { class: "outcome" },
      card("Timeline", [this.#notices, this.#canvas], this.#totals, legend(), this.#even.element, controls),
      card("", h("div", { class: "explanation" }, this.#list, this.#detail)),
    );
    const resizes = new ResizeObserver(() => requestAnimationFrame(() => this.#drawnWidth !== this.#canvas.clientWidth && this.#draw()));
    resizes.observe(this.#canvas);
    signal.addEventListener("abort", () => resizes.disconnect());
  }

  /**
   * While the query has a mistake, the last run stays, faded.
   * @param {Verdict} verdict
   */
  show({ explanation, notices = [], documents, results }, chosenID = this.#chosen.item?.id ?? "") {
    this.element.classList.toggle("stale", !explanation);
    fill(this.#notices, notices.map((text) => h("p", { class: "warn" }, text)));
    this.#totals.textContent = explanation ? `${format.count(documents, "document")}, ${format.count(results, "result")}` : "not run";
    if (explanation) this.#story = storyOf(explanation);
    const story = this.#story;
    fill(this.#list, story.inputs.map((input) => h("button", { click: () => this.#choose(input) }, summaryOf(input, story))));
    const item = story.items.get(chosenID) ?? [...story.items.values()].find((item) => item.occurrence?.detection);
    const sameInput = !this.#chosen.item && story.inputs.find((input) => input.sequence && input.sequence === this.#chosen.input?.sequence);
    if (sameInput) this.#choose(sameInput);
    else this.#choose(item?.input ?? story.inputs[0], item);
  }

  /** Forgets the choice, for a draft that has nothing to do with the last. */
  reset() {
    this.#chosen = {};
  }

  /**
   * @param {Input | undefined} input
   * @param {Item} [item]
   */
  #choose(input, item) {
    const story = this.#story;
    this.#chosen = { input, item };
    const context = { story, goTo: this.#goTo, choose: (/** @type {Item} */ other) => this.#choose(other.input, other) };
    fill(this.#detail, input ? detailOf(input, item, context) : empty("What happens to each document is explained here."));
    this.#detail.scrollTop = 0;
    this.#list.querySelectorAll("button").forEach((line, i) => {
      line.ariaCurrent = story.inputs[i] === input ? "true" : null;
      const offset = line.offsetTop - this.#list.scrollTop;
      if (line.ariaCurrent && (offset < 0 || offset + line.offsetHeight > this.#list.clientHeight)) this.#list.scrollTop = line.offsetTop - line.offsetHeight;
    });
    this.#draw();
  }

  #draw() {
    this.#drawnWidth = this.#canvas.clientWidth;
    if (!this.#story.items.size) {
      return fill(this.#canvas, empty(this.#story.inputs.length ? "No document matches a block. Choose one below to see why." : "There is nothing to draw yet."));
    }
    const { input, item } = this.#chosen;
    const focused = this.#canvas.querySelector(":focus")?.getAttribute("data-id");
    const drawing = timeline(this.#story, {
      width: Math.max(this.#drawnWidth, 600),
      even: this.#even.input.checked,
      isChosen: (other) => (item ? other === item : other.input === input),
      choose: (other) => this.#choose(other.input, other),
    });
    fill(this.#canvas, drawing);
    [...drawing.querySelectorAll("g")].find((g) => focused && g.dataset.id === focused)?.focus({ preventScroll: true });
  }
}
