import { Refusal, get, poll, turns } from "../api.js";
import { h, refill } from "../dom.js";
import * as format from "../format.js";
import { Pager, card, chip, empty, searchBox, table } from "../parts.js";

/** @import { Pending, Visit, Waiting } from "../types.js" */

/**
 * What a subscription is waiting with, kept up to date.
 * @param {string} name
 * @param {Visit} visit
 */
export function pendingCard(name, visit) {
  const nextTurn = turns(visit.signal);
  const list = h("div", { class: "pending" });
  const pager = new Pager(visit, () => ({ key: search.value }), follow);
  /** @type {HTMLInputElement} */
  const search = searchBox("Key, such as 42 or id=42", () => pager.restart(), visit.params.get("key") ?? "");

  function follow() {
    const signal = nextTurn();
    const params = { key: search.value, after: pager.after };
    const load = async () => {
      /** @type {{page: Pending, now: string}} */
      const { page, now } = await get(`subscriptions/${encodeURIComponent(name)}/pending`, signal, params);
      refill(list, listOf(page, now, params.key.trim()));
      pager.loaded(page.next);
    };
    /** @param {unknown} error */
    const refused = (error) => {
      if (!(error instanceof Refusal)) throw error;
      refill(list, empty(error.message));
      pager.loaded();
    };
    poll(signal, () => load().catch(refused), 2000);
  }

  follow();
  return card("Pending", [list, pager.element], search);
}

/**
 * @param {Pending} page
 * @param {string} now
 * @param {string} key
 */
function listOf(page, now, key) {
  if (!page.waiting.length) return empty(page.next ? "Nothing on this page; there may be more on the next." : `Nothing is waiting${key && " under that key"}.`);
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
