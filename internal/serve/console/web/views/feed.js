// A list of results or asides, newest first. Its first page grows as they come.

import { attempt, get, poll, turns } from "../api.js";
import { arrange, fill, h } from "../dom.js";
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
    /** @type {Feed | undefined} */
    let previous;
    /** @type {{message: Message, element: HTMLElement}[]} */
    let shown = [];
    let hasOlder = false;
    /** @type {(after: number) => Promise<Feed>} */
    const read = (after) => get(path, signal, { ...params, after: String(after) });
    /** @param {Message} message */
    const draw = (message) =>
      shown.find((old) => old.message.sequence === message.sequence && old.message.time === message.time) ?? { message, element: show(message, signal) };

    (params.before ? attempt : poll)(signal, async () => {
      if (pause.input.checked && previous) return;
      let page = await read(previous?.last ?? 0);
      const startsOver = previous && !continues(previous, page);
      if (startsOver) page = await read(0);
      const all = [...page.messages.map(draw), ...(startsOver ? [] : shown)];
      hasOlder = (hasOlder && !startsOver) || page.hasOlder || all.length > SHOWN;
      [previous, shown] = [page, all.slice(0, SHOWN)];
      fill(head, remark?.(page));
      arrange(list, shown.length ? shown.map((item) => item.element) : [empty(nothing(page))]);
      pager.loaded(hasOlder ? String(shown.at(-1)?.message.sequence) : "");
    });
  }

  follow();
  return { elements: [card("", [head, list]), pager.element], pause: pause.element, restart: () => pager.restart() };
}

/**
 * Reports whether a page can go on top of those before. The server may have other data by now, or a search other subscriptions.
 * @param {Feed} previous
 * @param {Feed} page
 */
const continues = (previous, page) => page.origin === previous.origin && page.last >= previous.last && String(page.names) === String(previous.names);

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
