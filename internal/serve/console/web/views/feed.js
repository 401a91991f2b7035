// Results and asides as they come, newest first.

import { get, poll, turns } from "../api.js";
import { codeBlock } from "../code.js";
import { fill, h } from "../dom.js";
import * as format from "../format.js";
import { card, checkbox, chip, empty, heading, link, searchBox } from "../parts.js";

/** @import { Child } from "../dom.js" */
/** @import { Message, Visit } from "../types.js" */

/** As many as the server sends at once, so that the list never has a gap. */
const SHOWN = 50;
const REASONS = ["malformed", "limit", "late", "future", "bad-time", "evicted", "error", "crash", "loss"];

/** @param {Visit} visit */
export function results({ params, signal }) {
  const name = searchBox("A subscription's name", () => live.follow({ subscription: name.value.trim() }), params.get("subscription") ?? "");
  const live = feed("results", signal, result, "There are no results yet. They will appear here as they are stored.");
  live.follow({ subscription: name.value });
  return [heading("Results", `The latest ${SHOWN}, as they are stored. Times are in UTC.`, live.pause, name), live.element];
}

/** @param {Visit} visit */
export function asides({ signal }) {
  /** @type {HTMLSelectElement} */
  const reason = h(
    "select",
    { "aria-label": "Reason", change: () => live.follow({ reason: reason.value }) },
    h("option", { value: "" }, "Any reason"),
    REASONS.map((name) => h("option", {}, name)),
  );
  const live = feed("asides", signal, aside, "Nothing has been set aside.");
  live.follow({});
  return [heading("Set aside", `What could not be used, and why: the latest ${SHOWN}. Times are in UTC.`, live.pause, reason), live.element];
}

/**
 * @param {string} path
 * @param {AbortSignal} until
 * @param {(message: Message) => HTMLElement} show
 * @param {string} nothing
 */
function feed(path, until, show, nothing) {
  const nextTurn = turns(until);
  const list = h("div", { class: "feed" });
  const pause = checkbox("Pause", () => {});

  /** @param {Record<string, string>} filter */
  function follow(filter) {
    const signal = nextTurn();
    /** @type {number | undefined} */
    let after;
    poll(signal, async () => {
      if (pause.input.checked && after !== undefined) return;
      /** @type {{messages: Message[], last: number}} */
      const { messages, last } = await get(path, signal, { ...filter, after: String(after ?? 0) });
      if (after === undefined) fill(list, empty(nothing));
      after = last;
      if (messages.length) list.querySelector(".empty")?.remove();
      list.prepend(...messages.map(show));
      while (list.children.length > SHOWN) list.lastElementChild?.remove();
    });
  }

  return { element: card("", list), pause: pause.element, follow };
}

/** @param {Message} m */
function result(m) {
  const { "Exmlql-Subscription": name = "", "Exmlql-Start": start, "Exmlql-Finish": finish, "Exmlql-Member-Count": members } = m.header;
  const span = start && finish && start !== finish ? ` over ${format.duration(Date.parse(finish) - Date.parse(start))}` : "";
  const about = [
    h("strong", {}, link(name, "subscriptions", name)),
    h("code", {}, m.subject),
    members && format.count(Number(members), "member") + span,
    m.header["Exmlql-Incomplete"] && chip(`without ${m.header["Exmlql-Incomplete"]}`, "warn"),
  ];
  return entry(m, about, codeBlock(m.xml, "xml"));
}

/** @param {Message} m */
function aside(m) {
  const { "Exmlql-Subscription": name, "Exmlql-Subject": subject, "Exmlql-Sequence": sequence, "Exmlql-Error": cause = "" } = m.header;
  const [line, column] = [Number(m.header["Exmlql-Line"] ?? 0), Number(m.header["Exmlql-Column"] ?? 0)];
  const reason = m.subject.split(".")[2];
  const about = [
    chip(reason, reason === "late" || reason === "evicted" ? "warn" : "bad"),
    name && h("strong", {}, link(name, "subscriptions", name)),
    subject && h("code", {}, subject),
    sequence && `log entry ${sequence}`,
  ];
  const isShown = line > 0 && !m.cut;
  return entry(m, about, [
    h("p", { class: "cause" }, cause, line > 0 && h("span", { class: "quiet" }, ` at line ${line}, column ${column}`)),
    m.xml && codeBlock(m.xml, "xml", isShown ? [{ line, column, message: cause }] : []),
  ]);
}

/**
 * @param {Message} m
 * @param {Child[]} about
 * @param {Child} content
 */
function entry(m, about, content) {
  return h(
    "article",
    {},
    h("div", { class: "about" }, about.map((fact) => (fact ? h("span", {}, fact) : null)), h("time", {}, format.moment(m.time))),
    content,
    m.cut && h("p", { class: "quiet" }, `This is the start of ${format.bytes(m.size)}.`),
  );
}
