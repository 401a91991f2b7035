import { PATIENCE, attempt, get, messageOf, post } from "../api.js";
import { numberedBlock, revealMark } from "../code.js";
import { download, fill, h } from "../dom.js";
import * as format from "../format.js";
import { chip, fileButton, heading, link, menu, searchBox } from "../parts.js";
import { cutNotice, entry, feed } from "./feed.js";

/** @import { Mark, Message, Visit } from "../types.js" */

const REASONS = ["malformed", "limit", "late", "future", "bad-time", "bad-value", "evicted", "error", "crash", "loss"];

/** @param {Visit} visit */
export function asides(visit) {
  const restart = () => live.restart();
  const reason = menu("Reason", ["", ...REASONS].map((name) => [name, name || "Any reason"]), restart, visit.params.get("reason"));
  const name = searchBox("A subscription's whole name", restart, visit.params.get("subscription") ?? "");
  const live = feed(visit, {
    path: "asides",
    filter: () => ({ reason: reason.value, subscription: name.value.trim() }),
    show: aside,
    nothing: () => (reason.value || name.value.trim() ? "Nothing of that kind, or under that name, has been set aside." : "Nothing has been set aside."),
  });
  return [heading("Set aside", "What could not be used, and why. Times are in UTC.", live.pause, reason, name), ...live.elements];
}

/**
 * @param {Message} m
 * @param {AbortSignal} signal
 */
function aside(m, signal) {
  const { "Exmlql-Subscription": name, "Exmlql-Subject": subject, "Exmlql-Sequence": sequence, "Exmlql-Error": cause = "" } = m.header;
  const [line, column] = [Number(m.header["Exmlql-Line"] ?? 0), Number(m.header["Exmlql-Column"] ?? 0)];
  const [id, reason] = [`a${m.sequence}`, m.subject.split(".")[2]];
  const retried = h("span", { class: "retried", hidden: !m.retried }, chip("retried", "good"));
  const about = [
    [chip(reason, reason === "late" || reason === "evicted" ? "warn" : "bad"), " ", retried],
    name && h("strong", {}, link(name, "subscriptions", name)),
    subject && h("code", {}, subject),
    sequence && `log entry ${sequence}`,
    h("code", { title: "Its ID, for exmlqld aside" }, id),
  ];
  return entry(
    m,
    about,
    h("p", { class: "cause" }, cause, line > 0 && h("span", { class: "quiet" }, ` at line ${line}, column ${column}`)),
    m.xml && documentOf(m, line > 0 ? { line, column, message: cause } : undefined, signal),
    cutNotice(m),
    m.size > 0 && actions(id, Boolean(subject) && reason !== "evicted", () => (retried.hidden = false), signal),
  );
}

/**
 * The stretch around a mark in a long document is fetched once it comes near the screen.
 * @param {Message} m
 * @param {Mark | undefined} mark
 * @param {AbortSignal} signal
 */
function documentOf(m, mark, signal) {
  let block = numberedBlock({ text: m.xml, line: 1, column: 1 }, m.cut ? undefined : mark);
  const reveal = async () => {
    if (m.cut) {
      const start = block;
      block = numberedBlock(await get(`asides/a${m.sequence}/excerpt`, signal), mark);
      start.replaceWith(block);
    }
    revealMark(block);
  };
  const sight = new IntersectionObserver((seen) => {
    if (!seen.some((change) => change.isIntersecting)) return;
    sight.disconnect();
    attempt(signal, reveal);
  }, { rootMargin: "100%" });
  if (mark) sight.observe(block);
  return block;
}

/**
 * @param {string} id
 * @param {boolean} canRetry
 * @param {() => void} markRetried
 * @param {AbortSignal} signal
 */
function actions(id, canRetry, markRetried, signal) {
  const outcome = h("span", { class: "answer", role: "status" });

  /** @param {() => Promise<string>} action */
  async function tell(action) {
    fill(outcome, "…");
    fill(outcome, await action().then((text) => h("span", { class: "good" }, text), (error) => h("span", { class: "bad" }, messageOf(error))));
  }

  async function save() {
    /** @type {{base64: string, size: number}} */
    const { base64, size } = await get(`asides/${id}/document`, signal);
    const bytes = Uint8Array.from(atob(base64), (c) => c.charCodeAt(0));
    download(`${id}.xml`, bytes);
    return bytes.length < size ? `Only the first ${format.bytes(bytes.length)} are still stored.` : "";
  }

  /** @param {Blob} mended */
  async function retry(mended) {
    /** @type {{name: string, outcome: string, sequence: number, warnings?: string[]}} */
    const change = await post(`asides/${id}/retry`, signal, mended, PATIENCE.replay);
    markRetried();
    if (change.outcome !== "retried") return "It has been retried already.";
    return [`Retried for ${change.name || "all subscriptions"}, as log entry ${change.sequence}.`, ...(change.warnings ?? [])].join(" ");
  }

  /** @param {File} file */
  const retryFile = (file) => tell(() => (file.size ? retry(file) : Promise.reject(new Error(`${file.name} is empty`))));
  return h(
    "div",
    { class: "actions" },
    h("button", { class: "save", click: () => tell(save) }, "Download"),
    canRetry && [h("button", { class: "retry", click: () => tell(() => retry(new Blob())) }, "Retry"), fileButton("Retry a mended file…", retryFile)],
    outcome,
  );
}
