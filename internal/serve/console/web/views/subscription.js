import { get, poll } from "../api.js";
import { codeBlock, snippet } from "../code.js";
import { fill, h, refill } from "../dom.js";
import * as format from "../format.js";
import { meters } from "../meter.js";
import { card, chip, heading, link, padded } from "../parts.js";
import { pendingCard } from "./pending.js";
import { planOf } from "./plan.js";
import { trend } from "./subscriptions.js";

/** @import { Child } from "../dom.js" */
/** @import { Meter } from "../meter.js" */
/** @import { Subscription, Visit } from "../types.js" */

/** @param {Visit} visit */
export function subscription(visit) {
  const { path: [name], signal } = visit;
  const counters = h("div", { class: "tiles" });
  const body = h("div", { class: "columns" });
  const meter = meters();
  /** @type {string | undefined} */
  let shownText;
  /** @type {HTMLElement | undefined} */
  let pending;
  poll(signal, async () => {
    /** @type {Subscription} */
    const s = await get(`subscriptions/${encodeURIComponent(name)}`, signal);
    refill(counters, tiles(s, meter));
    if (s.text === shownText) return;
    shownText = s.text;
    pending ??= pendingCard(name, visit);
    fill(body, h("div", {}, card("Query", padded(codeBlock(s.text ?? "", "query"))), pending), s.plan && card("Plan", planOf(s.plan)));
  });
  const actions = h(
    "div",
    { class: "actions" },
    h("a", { href: `#/results?${new URLSearchParams({ subscription: name })}` }, "Results"),
    link("Reuse", "catalog", name),
    h("a", { class: "primary", href: `#/workbench?${new URLSearchParams({ subscription: name })}` }, "Open in the workbench"),
  );
  return [heading(name, "", actions), counters, body];
}

/**
 * @param {Subscription} s
 * @param {(name: string) => Meter} meter
 */
function tiles(s, meter) {
  return [
    ...s.blocks.map((b, i) => tile(["Matches of ", snippet(format.blockName(b, i))], b.matches, trend(meter(`block ${i}`).read(b.matches)))),
    tile("Results", s.results, s.paused ? chip("paused", "warn") : trend(meter("results").read(s.results))),
    tile("Stored", s.stored, s.away ? link("Its detector is away", "site") : format.bytes(s.stored_bytes)),
    tile("Set aside", s.set_aside, s.set_aside > 0 && h("a", { href: `#/asides?${new URLSearchParams({ subscription: s.name })}` }, "See the causes")),
    tile("Faults", s.faults, s.fault_sample),
    !!s.placement && tile("Behind the log", s.lag ?? 0, `priority ${s.priority}; ${s.placement}`),
  ];
}

/**
 * @param {Child} name
 * @param {number} total
 * @param {Child} remark
 */
const tile = (name, total, remark) => h("div", { class: "card" }, h("div", {}, name), h("strong", {}, format.number(total)), h("div", {}, remark));
