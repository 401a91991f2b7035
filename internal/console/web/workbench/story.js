// An explanation, arranged for drawing.

import * as format from "../format.js";

/** @import { Explanation, Input, Note, Occurrence } from "../types.js" */

/**
 * An Item is a bar of the timeline or, with no occurrence, a near miss. Its times are in milliseconds.
 * @typedef {object} Item
 * @property {string} id
 * @property {number} lane
 * @property {string} title
 * @property {string} label
 * @property {number} start
 * @property {number} finish
 * @property {number} kept Until when it was stored: Infinity if it still is.
 * @property {boolean} lost Whether it ended in nothing.
 * @property {Input} input
 * @property {Occurrence} [occurrence]
 *
 * @typedef {{name: string, about: string, colour: string}} Lane
 * @typedef {{from: Item, to: Item, kind: "member" | "spoils" | "releases"}} Link
 * @typedef {{inputs: Input[], lanes: Lane[], items: Map<string, Item>, links: Link[]}} Story
 */

const COLOURS = 5;
const LOSSES = ["spoiled", "expired", "evicted", "replaced", "cleared", "having", "suppressed", "set-aside"];

/**
 * @param {Explanation} explanation
 * @returns {Story}
 */
export function storyOf({ plan, inputs = [], pending }) {
  const lanes = plan.blocks.map((block, i) => ({
    name: format.blockName(block, i),
    about: /^<[^\s/>]+/.exec(block.pattern)?.[0].concat(">") ?? "",
    colour: `lane-${i % COLOURS}`,
  }));
  const occurrences = inputs.flatMap((input) => input.occurrences ?? []);
  if (occurrences.some((o) => o.block < 0 && !o.detection)) lanes.push({ name: "Partial", about: "matches", colour: "lane-partial" });
  if (plan.nodes[0].block < 0) lanes.push({ name: "Detections", about: "", colour: "lane-detection" });

  /** @type {Map<string, Item>} */
  const items = new Map();
  inputs.forEach((input, i) => {
    for (const o of input.occurrences ?? []) {
      items.set(o.id, itemOf(o, input, o.block >= 0 ? o.block : o.detection ? lanes.length - 1 : plan.blocks.length));
    }
    // On document time, what matches no block has no time at all.
    if (!pending?.documentTime) for (const miss of missesOf(input, i)) items.set(miss.id, miss);
  });
  return { inputs, lanes, items, links: [...items.values()].flatMap((item) => linksTo(item, items)) };
}

/**
 * @param {Occurrence} occurrence
 * @param {Input} input
 * @param {number} lane
 * @returns {Item}
 */
function itemOf(occurrence, input, lane) {
  const { id, title, key = [], fate = [], waiting } = occurrence;
  const [start, finish] = [Date.parse(occurrence.start), Date.parse(occurrence.finish)];
  const kept = waiting ? Infinity : Math.max(finish, ...fate.map((note) => (note.time ? Date.parse(note.time) : finish)));
  const lost = fate.some((note) => LOSSES.includes(note.kind)) && !fate.some((note) => note.kind === "paired" || note.kind === "sent");
  const label = [...key.map((b) => b.value).join(" ")];
  return { id, lane, title, label: label.slice(0, 18).join("") + (label.length > 18 ? "…" : ""), start, finish, kept, lost, input, occurrence };
}

/** @param {Note} note */
export const isNearMiss = (note) => note.kind.startsWith("miss-");

/**
 * @param {Input} input
 * @param {number} index
 * @returns {Item[]}
 */
function missesOf(input, index) {
  const time = Date.parse(input.time ?? "");
  return (input.notes ?? []).filter(isNearMiss).flatMap(({ block: lane, text: title }) => {
    if (lane === undefined || Number.isNaN(time)) return [];
    return { id: `miss ${index} ${lane}`, lane, title, label: "", start: time, finish: time, kept: time, lost: false, input };
  });
}

/**
 * @param {Item} to
 * @param {Map<string, Item>} items
 */
function linksTo(to, items) {
  /** @type {Link[]} */
  const links = [];
  const add = (/** @type {string | undefined} */ id, /** @type {Link["kind"]} */ kind) => {
    const from = items.get(id ?? "");
    if (from && from !== to) links.push({ from, to, kind });
  };
  for (const member of to.occurrence?.members ?? []) add(member, "member");
  for (const note of to.occurrence?.fate ?? []) {
    if (note.kind === "spoiled") add(note.other, "spoils");
    if (note.kind === "triggered" && to.occurrence?.detection) add(note.other, "releases");
  }
  return links;
}
