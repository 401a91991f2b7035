import { snippet } from "../code.js";
import { h } from "../dom.js";
import * as format from "../format.js";
import { card, chip, facts, link, padded } from "../parts.js";

/** @import { Advice, ReusePlan, Traffic } from "../types.js" */

/** @param {string} name */
const serviceLink = (name) => link(name, "catalog", name);

/** @param {Traffic} traffic */
const trafficOf = (traffic) => [format.rate(traffic.per_second), traffic.assumed && chip("some rates assumed", "warn")];

/** @param {ReusePlan} plan */
export function reuseCards(plan) {
  const { equivalents, reuse, composition, advice } = plan;
  const exact = facts(
    ["Canonical form", snippet(plan.canonical)],
    ["Equivalents", equivalents.length ? equivalents.map((name) => h("div", {}, serviceLink(name))) : "none"],
    ["Can reuse", reuse.length ? reuse.map((r) => h("div", {}, serviceLink(r.service), chip(r.kind))) : "nothing"],
    ["Traffic alone", trafficOf(plan.traffic)],
    ["Best composition", composition.uses.length > 0 && snippet(composition.pattern)],
    ["Traffic composed", composition.uses.length > 0 && trafficOf(composition.traffic)],
  );
  const inexact = h("div", { class: "sections" }, facts(["Reduced form", snippet(plan.reduced)]), advice.map(adviceOf));
  return [card("Reuse plan", padded(exact)), advice.length > 0 && card("Advice that can change what is detected", inexact)];
}

/** @param {Advice} advice */
function adviceOf({ kind, rule, service, difference }) {
  return h("div", {}, h("h3", {}, service ? serviceLink(service) : rule, chip(kind)), h("p", {}, difference));
}
