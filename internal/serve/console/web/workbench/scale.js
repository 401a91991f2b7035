// Where on the timeline a time goes.

/** @import { Item } from "./story.js" */
/** @typedef {{x: (time: number) => number, ticks: number[], first: number, last: number}} Scale */

const TICK_SPACING = 110;
/** If all events come within so short a time, only their order is worth showing. */
const FEW_MILLISECONDS = 5;
const [SECOND, MINUTE, HOUR, DAY] = [1e3, 60e3, 3600e3, 86400e3];
const STEPS = [
  ...[1, 2, 5, 10, 20, 50, 100, 200, 500],
  ...[SECOND, MINUTE].flatMap((unit) => [1, 2, 5, 10, 15, 30].map((n) => n * unit)),
  ...[1, 2, 3, 6, 12].map((n) => n * HOUR),
];

/**
 * @param {Item[]} items At least one.
 * @param {number} left
 * @param {number} right
 * @param {boolean} even Whether each moment at which something happens gets the same room.
 * @returns {Scale} Its x is Infinity for a time after its last.
 */
export function scaleFor(items, left, right, even) {
  const times = momentsOf(items);
  const [first, last] = [times[0], times[times.length - 1]];
  const most = Math.max((right - left) / TICK_SPACING, 1);
  const events = items.filter((item) => (item.occurrence?.block ?? 0) >= 0).flatMap((item) => [item.start, item.finish]);
  const isEven = even || Math.max(...events) - Math.min(...events) < FEW_MILLISECONDS;
  const ranks = new Map(times.map((time, i) => [time, (i + 0.5) / times.length]));
  const share = (/** @type {number} */ time) => (isEven ? (ranks.get(time) ?? 0) : (time - first) / (last - first));
  const ticks = isEven ? times.filter((_, i) => i % Math.ceil(times.length / most) === 0).filter(isNewMillisecond) : roundTimes(first, last, most);
  return { x: (time) => (time > last ? Infinity : left + share(time) * (right - left)), ticks, first, last };
}

/**
 * @param {number} time
 * @param {number} i
 * @param {number[]} times
 */
const isNewMillisecond = (time, i, times) => Math.floor(time) !== Math.floor(times[i - 1]);

/**
 * The times at which something happens, in order. An expiry long after the last event is left out, as it would squeeze the rest.
 * @param {Item[]} items
 */
function momentsOf(items) {
  const ascending = (/** @type {number[]} */ times) => [...new Set(times)].sort((a, b) => a - b);
  const events = ascending(items.flatMap((item) => [item.start, item.finish]));
  const horizon = 2 * events[events.length - 1] - events[0];
  return ascending([...events, ...items.map((item) => item.kept).filter((time) => time <= horizon)]);
}

/**
 * @param {number} first
 * @param {number} last
 * @param {number} most
 */
function roundTimes(first, last, most) {
  const least = (last - first) / most;
  const step = STEPS.find((s) => s >= least) ?? Math.ceil(least / DAY) * DAY;
  const from = Math.ceil(first / step) * step;
  return Array.from({ length: Math.floor((last - from) / step) + 1 }, (_, i) => from + i * step);
}
