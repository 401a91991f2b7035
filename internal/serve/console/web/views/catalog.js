import { attempt, get, turns } from "../api.js";
import { codeBlock, snippet } from "../code.js";
import { fill, h } from "../dom.js";
import * as format from "../format.js";
import { Pager, card, chip, empty, facts, heading, link, padded, searchBox, table } from "../parts.js";
import { reuseCards } from "./reuse.js";

/** @import { ReusePlan, Service, Visit } from "../types.js" */

// Neither view polls, as each request has the server look at all of its subscriptions.

/** @param {Visit} visit */
export function catalog(visit) {
  const nextTurn = turns(visit.signal);
  const list = h("div", {}, empty("Loading…"));
  const pager = new Pager(visit, () => ({ words: search.value }), load);
  /** @type {HTMLInputElement} */
  const search = searchBox("Words, types or labels", () => pager.restart(), visit.params.get("words") ?? "");

  function load() {
    const signal = nextTurn();
    attempt(signal, async () => {
      /** @type {{services: Service[], next?: string}} */
      const page = await get("catalog", signal, { words: search.value, after: pager.after });
      fill(list, page.services.length ? table(["Name", "Sends", "Pattern", "Labels", "Rate#"], page.services.map(row)) : empty("No service was found."));
      pager.loaded(page.next);
    });
  }

  load();
  return [heading("Catalog", "Subscriptions and declared services. Open one to see what it can reuse.", search), card("", list), pager.element];
}

/** @param {Service} s */
const labelsOf = (s) => Object.entries(s.labels ?? {}).map(([name, value]) => chip(`${name}=${value}`));

/** @param {Service} s */
function row(s) {
  return [
    [h("strong", {}, link(s.name, "catalog", s.name)), s.declared && chip("declared")],
    s.type && snippet(`<${s.type}>`),
    h("div", { class: "clamped" }, snippet(s.pattern.slice(0, 500))),
    labelsOf(s),
    format.rate(s.rate),
  ];
}

/** @param {Visit} visit */
export function service({ path: [name], signal }) {
  const actions = h("div", { class: "actions" });
  const body = h("div", { class: "columns" });
  attempt(signal, async () => {
    /** @type {{service: Service, plan: ReusePlan}} */
    const { service: s, plan } = await get(`catalog/${encodeURIComponent(name)}`, signal);
    const about = facts(
      ["Location", s.location && h("code", {}, s.location)],
      ["Sends", s.type && snippet(`<${s.type}>`)],
      ["Payload", s.payload?.map((path) => h("div", {}, h("code", {}, path)))],
      [s.declared ? "Expected rate" : "Mean rate", format.rate(s.rate)],
      ["Labels", labelsOf(s)],
    );
    fill(actions, !s.declared && link("Subscription", "subscriptions", name));
    fill(
      body,
      h("div", {}, card(s.declared ? "Declared service" : "Service", padded(about)), s.query && card("Query", padded(codeBlock(s.query, "query")))),
      h("div", {}, reuseCards(plan)),
    );
  });
  return [heading(name, "", actions), body];
}
