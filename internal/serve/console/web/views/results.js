import { PATIENCE, attempt, get } from "../api.js";
import { codeBlock } from "../code.js";
import { fill, h } from "../dom.js";
import * as format from "../format.js";
import { card, chip, empty, heading, link, searchBox } from "../parts.js";
import { Outcome } from "../workbench/outcome.js";
import { cutNotice, entry, feed } from "./feed.js";

/** @import { Explanation, Feed, Message, Visit } from "../types.js" */

/** @param {Visit} visit */
export function results(visit) {
  const name = searchBox("Part of a subscription's name", () => live.restart(), visit.params.get("subscription") ?? "");
  const live = feed(visit, {
    path: "results",
    filter: () => ({ subscription: name.value.trim() }),
    show: (m) => resultEntry(m, true),
    nothing: (page) => whyEmpty(page, name.value.trim()),
    remark: (page) => namesOf(page, name.value.trim()),
  });
  return [heading("Results", "The newest first, as they are stored. Times are in UTC.", live.pause, name), ...live.elements];
}

/**
 * @param {Feed} page
 * @param {string} typed
 */
function whyEmpty({ names = [], nameCount }, typed) {
  if (typed && !nameCount) return "No subscription has that in its name.";
  return `${nameCount > names.length ? "These have" : "There are"} no results yet. They will appear here as they are stored.`;
}

/**
 * @param {Feed} page
 * @param {string} typed
 */
function namesOf({ names, nameCount }, typed) {
  if (!names || names[0] === typed) return "";
  const others = nameCount - names.length;
  return `Results of ${names.join(", ")}.${others ? ` Type more to reach the ${format.count(others, "other")}.` : ""}`;
}

/**
 * @param {Message} m
 * @param {boolean} isLinked
 */
function resultEntry(m, isLinked) {
  const { "Exmlql-Subscription": name = "", "Exmlql-Start": start, "Exmlql-Finish": finish, "Exmlql-Member-Count": members = "0" } = m.header;
  const span = start && finish && start !== finish ? ` over ${format.duration(Date.parse(finish) - Date.parse(start))}` : "";
  const madeOf = format.count(Number(members), "member") + span;
  const about = [
    h("strong", {}, link(name, "subscriptions", name)),
    h("code", {}, m.subject),
    isLinked ? link(madeOf, "results", String(m.sequence)) : madeOf,
    m.header["Exmlql-Incomplete"] && chip(`without ${m.header["Exmlql-Incomplete"]}`, "warn"),
  ];
  return entry(m, about, codeBlock(m.xml, "xml"), cutNotice(m));
}

/** One result, with its documents and its explanation. @param {Visit} visit */
export function result({ path: [sequence], signal }) {
  const path = `results/${encodeURIComponent(sequence)}`;
  const [body, why] = [h("div", { class: "columns" }), h("div")];

  async function explain() {
    /** @type {{explanation: Explanation, chosen?: string}} */
    const { explanation, chosen } = await get(`${path}/explanation`, signal, {}, PATIENCE.replay);
    const warnings = explanation.warnings ?? [];
    if (!chosen) return fill(why, card("Explanation", empty(["The log does not hold enough to explain this result.", ...warnings].join(" "))));
    const outcome = new Outcome(undefined, false, signal);
    fill(why, outcome.element);
    outcome.show({ explanation, notices: warnings, documents: explanation.inputs?.filter((input) => input.xml).length ?? 0, results: 1 }, chosen);
  }

  attempt(signal, async () => {
    /** @type {{result: Message, documents: Message[], gone?: number[]}} */
    const { result, documents, gone = [] } = await get(path, signal);
    const count = Number(result.header["Exmlql-Member-Count"]);
    const members = [
      documents.map((d) => entry(d, [h("strong", {}, `Document ${d.sequence}`), h("code", {}, d.subject)], codeBlock(d.xml, "xml"), cutNotice(d))),
      gone.length > 0 && empty(`The log has no document, or no longer, at ${gone.join(", ")}.`),
      !documents.length && !gone.length && empty(count ? "Its members are not documents of this server's log." : "It has no members: time alone caused it."),
      count > 64 && empty("These hold the first 64 members."),
    ];
    fill(body, card("Result", h("div", { class: "feed" }, resultEntry(result, false))), card("Documents", h("div", { class: "feed members" }, ...members)));
    fill(why, card("Explanation", empty("Replaying the log…")));
    attempt(signal, explain);
  });
  return [heading(`Result ${sequence}`, "What it was made from, and why it was sent. Times are in UTC."), body, why];
}
