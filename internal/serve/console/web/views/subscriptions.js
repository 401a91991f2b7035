import { get, poll, turns } from "../api.js";
import { h, refill } from "../dom.js";
import * as format from "../format.js";
import { meters } from "../meter.js";
import { Pager, card, checkbox, chip, empty, heading, link, menu, searchBox, table } from "../parts.js";
import { behind, partitionsCard } from "./partitions.js";

/** @import { Meter } from "../meter.js" */
/** @import { Subscription, Visit } from "../types.js" */

const COLUMNS = ["Name", "State", "Matches#", "", "Results#", "", "Stored#", "Memory#"];

/** @type {[string, string][]} */
const ORDERS = [["", "By name"], ["matches", "Most matches"], ["results", "Most results"], ["stored", "Most stored"], ["set_aside", "Most set aside"], ["faults", "Most faults"]];

/** @param {Visit} visit */
export function subscriptions(visit) {
  const nextTurn = turns(visit.signal);
  const list = h("div");
  const restart = () => pager.restart();
  const search = searchBox("Part of a name", restart, visit.params.get("search") ?? "");
  const order = menu("Order", ORDERS, restart, visit.params.get("sort"));
  const never = checkbox("Never matched", restart, visit.params.has("never"));
  const filter = () => ({ search: search.value.trim(), sort: order.value, never: never.input.checked ? "1" : "" });
  const pager = new Pager(visit, filter, follow);

  function follow() {
    const signal = nextTurn();
    const params = { ...filter(), after: pager.after };
    const meter = meters();
    const load = async () => {
      /** @type {{subscriptions: Subscription[], next?: string, total?: number}} */
      const { subscriptions: all, next, total } = await get("subscriptions", signal, params);
      refill(list, all.length ? table(COLUMNS, all.map((s) => row(s, meter)), all.map((s) => s.name)) : none(params));
      pager.loaded(next, total ? `, of ${format.count(total, "subscription")}` : "");
    };
    // To sort or to filter, the server reads every subscription's counters.
    poll(signal, load, params.sort || params.never ? 2500 : 1000);
  }

  follow();
  const about = "Totals count from when each was added. Rates are those of the last few seconds.";
  return [heading("Subscriptions", about, never.element, order, search), card("", list), pager.element, partitionsCard(visit.signal)];
}

/** @param {{search: string, never: string, after: string}} params */
function none({ search, never, after }) {
  if (after) return empty("There are no more.");
  if (never) return empty(`Every subscription${search && " with that in its name"} has matched something.`);
  if (search) return empty("No name has that in it. The ", link("catalog", "catalog"), " searches the queries too.");
  return empty("There are no subscriptions yet. Write one in the ", link("workbench", "workbench"), ", or add some with ", h("code", {}, "exmlqld sub add"), ".");
}

/** @param {Subscription} s */
export const matchesOf = (s) => s.blocks.reduce((sum, block) => sum + block.matches, 0);

/**
 * @param {Subscription} s
 * @param {(name: string) => Meter} meter
 */
function row(s, meter) {
  const matches = meter(`matches ${s.name}`).read(matchesOf(s));
  const results = meter(`results ${s.name}`).read(s.results);
  return [
    h("strong", {}, link(s.name, "subscriptions", s.name)),
    [
      matches.rate || results.rate ? chip("active", "good") : chip(s.stored ? "waiting" : "idle"),
      s.paused && chip("paused", "warn"),
      s.priority !== 0 && chip(`priority ${s.priority}`),
      behind(s.lag ?? 0),
      s.set_aside > 0 && chip(`${format.number(s.set_aside)} set aside`, "bad"),
      s.faults > 0 && chip(format.count(s.faults, "fault"), "warn"),
    ],
    format.number(matchesOf(s)),
    trend(matches),
    format.number(s.results),
    trend(results),
    format.number(s.stored),
    format.bytes(s.stored_bytes),
  ];
}

/** @param {Meter} meter */
export const trend = (meter) => h("span", { class: "trend" }, meter.chart(), h("span", {}, format.rate(meter.rate)));
