// A list of results or asides, newest first. Its first page grows as they come.

import { attempt, get, poll, turns } from "../api.js";
import { fill, h } from "../dom.js";
import * as format from "../format.js";
import { Pager, card, checkbox, empty } from "../parts.js";

/** @import { Child } from "../dom.js" */
/** @import { Feed, Message, Visit } from "../types.js" */

/** As many as the server sends at once, so that the list never has a gap. */
const SHOWN = 50;

/**
 * @param {Visit} visit
 * @param {object} kind
 * @param {string} kind.path
 * @param {() => Record<string, string>} kind.filter
 * @param {(message: Message, signal: AbortSignal) => HTMLElement} kind.show
 * @param {(page: Feed) => string} kind.nothing What stands for an empty list.
 * @param {(page: Feed) => Child} [kind.remark] What stands above the list.
 */
export function feed(visit, { path, filter, show, nothing, remark }) {
  const nextTurn = turns(visit.signal);
  const head = h("p", { class: "remark" });
  const list = h("div", { class: "feed" }, empty("Loading…"));
  const pause = checkbox("Pause", () => {});
  const pager = new Pager(visit, filter, follow, ["Newer", "Older"]);

  function follow() {
    const signal = nextTurn();
    const params = { ...filter(), before: pager.after };
    /** @type {number | undefined} */
    let after;
    /** @type {Message[]} */
    let shown = [];
    let hasOlder = false;
    (params.before ? attempt : poll)(signal, async () => {
      if (pause.input.checked && after !== undefined) return;
      /** @type {Feed} */
      const page = await get(path, signal, { ...params, after: String(after ?? 0) });
      if (!shown.length) fill(list, !page.messages.length && empty(nothing(page)));
      fill(head, remark?.(page));
      list.prepend(...page.messages.map((message) => show(message, signal)));
      while (list.children.length > SHOWN) list.lastElementChild?.remove();
      hasOlder ||= page.hasOlder || page.messages.length + shown.length > SHOWN;
      [after, shown] = [page.last, [...page.messages, ...shown].slice(0, SHOWN)];
      pager.loaded(hasOlder ? String(shown.at(-1)?.sequence) : "");
    });
  }

  follow();
  return { elements: [card("", [head, list]), pager.element], pause: pause.element, restart: () => pager.restart() };
}

/**
 * @param {Message} m
 * @param {Child[]} about
 * @param {Child[]} content
 */
export function entry(m, about, ...content) {
  const facts = about.map((fact) => (fact ? h("span", {}, fact) : null));
  return h("article", {}, h("div", { class: "about" }, facts, h("time", {}, format.moment(m.time))), ...content);
}

/** @param {Message} m */
export const cutNotice = (m) => m.cut && h("p", { class: "quiet" }, `This is a part of ${format.bytes(m.size)}.`);
