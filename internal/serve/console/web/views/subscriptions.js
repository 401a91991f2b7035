import { get, poll, turns } from "../api.js";
import { h, refill } from "../dom.js";
import * as format from "../format.js";
import { meters } from "../meter.js";
import { Pager, card, chip, empty, heading, link, searchBox, table } from "../parts.js";
import { behind, partitionsCard } from "./partitions.js";

/** @import { Meter } from "../meter.js" */
/** @import { Subscription, Visit } from "../types.js" */

const COLUMNS = ["Name", "State", "Matches#", "", "Results#", "", "Stored#", "Memory#"];

/** @param {Visit} visit */
export function subscriptions(visit) {
  const nextTurn = turns(visit.signal);
  const list = h("div");
  const pager = new Pager(follow);
  const search = searchBox("Name starts with…", () => pager.restart());

  function follow() {
    const signal = nextTurn();
    const params = { prefix: search.value.trim(), after: pager.after };
    const meter = meters();
    poll(signal, async () => {
      /** @type {{subscriptions: Subscription[], next?: string}} */
      const page = await get("subscriptions", signal, params);
      refill(list, page.subscriptions.length ? table(COLUMNS, page.subscriptions.map((s) => row(s, meter))) : none(params.prefix));
      pager.loaded(page.next);
    });
  }

  follow();
  return [heading("Subscriptions", "Totals count from when each was added. Rates are those of the last five seconds.", search), card("", list), pager.element, partitionsCard(visit.signal)];
}

/** @param {string} prefix */
function none(prefix) {
  if (prefix) return empty("No name starts with that. The ", link("catalog", "catalog"), " searches for any word.");
  return empty("There are no subscriptions yet. Try one in the ", link("workbench", "workbench"), ", and add it with ", h("code", {}, "exmlqld sub add"), ".");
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
