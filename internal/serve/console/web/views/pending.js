import { get, poll, turns } from "../api.js";
import { h, refill } from "../dom.js";
import * as format from "../format.js";
import { Pager, card, chip, empty, searchBox, table } from "../parts.js";

/** @import { Pending, Waiting } from "../types.js" */

/**
 * What a subscription is waiting with, kept up to date.
 * @param {string} name
 * @param {AbortSignal} until
 */
export function pendingCard(name, until) {
  const nextTurn = turns(until);
  const list = h("div", { class: "pending" });
  const pager = new Pager(follow);
  const search = searchBox("Key, such as id=42", () => pager.restart());

  function follow() {
    const signal = nextTurn();
    const params = { key: search.value, after: pager.after };
    const load = async () => {
      /** @type {{page: Pending, now: string}} */
      const { page, now } = await get(`subscriptions/${encodeURIComponent(name)}/pending`, signal, params);
      refill(list, listOf(page, now));
      pager.loaded(page.next);
    };
    poll(signal, load, 2000);
  }

  follow();
  return card("Pending", [list, pager.element], search);
}

/**
 * @param {Pending} page
 * @param {string} now
 */
function listOf(page, now) {
  if (!page.waiting.length) return empty(page.next ? "Nothing on this page; there may be more on the next." : "Nothing is waiting.");
  const time = page.documentTime ? page.time : now;
  const clock = page.documentTime ? "The clock of its documents" : "The server's clock";
  const rows = page.waiting.map((waiting) => row(waiting, time));
  return [time && h("p", { class: "remark" }, `${clock} shows ${format.moment(time)} UTC.`), table(["What", "Time left#"], rows)];
}

/**
 * @param {Waiting} waiting
 * @param {string} [now]
 */
function row({ text, until, fires }, now) {
  const left = until ? now && format.duration(Date.parse(until) - Date.parse(now)) : "no limit";
  return [format.sentence(text), h("span", { class: "nowrap" }, left, fires && chip("timer"))];
}
