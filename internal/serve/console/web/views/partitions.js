import { get, poll } from "../api.js";
import { h, refill } from "../dom.js";
import * as format from "../format.js";
import { card, chip, table } from "../parts.js";

/** @import { Partition, Status } from "../types.js" */

const COLUMNS = ["Partition", "Node", "Priorities", "Stored#", "Memory#"];

/** A lag this small is only the entries on their way. */
const SLIGHT_LAG = 100;

/** @param {number} lag */
export const behind = (lag) => lag > SLIGHT_LAG && chip(`${format.number(lag)} behind`, "warn");

/** Stays empty for a server with one partition and one priority. @param {AbortSignal} signal */
export function partitionsCard(signal) {
  const place = h("div", { class: "partitions" });
  poll(signal, async () => {
    /** @type {Status} */
    const { partitions, sequence, lag } = await get("status", signal);
    const isDivided = partitions && (partitions.length > 1 || (partitions[0].lanes?.length ?? 0) > 1);
    refill(place, isDivided && card("Partitions", table(COLUMNS, partitions.map((p) => row(p, sequence + lag)))));
  }, 2000);
  return place;
}

/**
 * @param {Partition} p
 * @param {number} last the last entry of the log
 */
function row(p, last) {
  const lanes = (p.lanes ?? []).filter((lane) => lane.subscriptions > 0);
  return [
    String(p.number),
    p.node || chip("changing hands", "warn"),
    lanes.map((lane) => h("div", {}, `${format.count(lane.subscriptions, "subscription")} at ${lane.priority} `, behind(last - lane.sequence))),
    format.number(p.stored),
    format.bytes(p.stored_bytes),
  ];
}
