// Numbers and times as text. Times are in UTC, as they are in explanations.

/** @import { Key } from "./types.js" */

/** @param {number} n */
export const number = (n) => n.toLocaleString("en");

/**
 * @param {number} n
 * @param {string} noun
 */
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @param {number | null | undefined} perSecond */
export function rate(perSecond) {
  if (perSecond === null || perSecond === undefined) return "–";
  return `${perSecond.toLocaleString("en", { maximumSignificantDigits: perSecond < 10 ? 2 : 3 })}/s`;
}

/** @param {number} n */
export function bytes(n) {
  const power = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), 3);
  return `${(n / 1024 ** power).toFixed(power && 1)} ${["B", "KiB", "MiB", "GiB"][power]}`;
}

/** The two largest units of a span of time. @param {number} ms */
export function duration(ms) {
  if (ms < 1000) return `${Math.max(ms, 1)}ms`;
  const seconds = Math.round(ms / 1000);
  const amounts = [seconds / 86400, (seconds / 3600) % 24, (seconds / 60) % 60, seconds % 60].map(Math.floor);
  const first = amounts.findIndex((n) => n > 0);
  return amounts.map((n, i) => (n && i <= first + 1 ? n + "dhms"[i] : "")).join("");
}

/** @param {string | number} time */
export const day = (time) => new Date(time).toISOString().split("T")[0];

/** The time of day, with milliseconds if it has any. @param {string | number} time */
export const clock = (time) => new Date(time).toISOString().split("T")[1].replace(/(\.000)?Z/, "");

/** @param {string | number} time */
export const moment = (time) => `${day(time)} ${clock(time)}`;

/** Cuts the nanoseconds of an explanation's deadlines to milliseconds, and leaves quoted values alone. @param {string} text */
export const sentence = (text) => text.replace(/("(?:[^"\\]|\\.)*"?)|(until \d\d:\d\d:\d\d\.\d{3})\d+/g, "$1$2");

/** @param {Key | undefined} bindings */
export const key = (bindings) => (bindings ?? []).map((b) => `${b.name}=${b.value}`).join(" ");

/**
 * @param {{name: string}} block
 * @param {number} index
 */
export const blockName = (block, index) => block.name || `block ${index + 1}`;

/**
 * @param {string} text
 * @param {number} most Characters, before the ellipsis.
 */
export function cut(text, most) {
  const characters = [...text];
  return characters.length > most ? `${characters.slice(0, most).join("")}…` : text;
}
