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
/** A part of a millisecond that a number of milliseconds since 1970 holds exactly. */
const SLIVER = 1 / 512;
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
  lanes.push({ name: "Detections", about: "", colour: "lane-detection" });

  /** @type {Map<string, Item>} */
  const items = new Map();
  inputs.forEach((input, i) => {
    for (const o of input.occurrences ?? []) {
      items.set(o.id, itemOf(o, input, o.block >= 0 ? o.block : o.detection ? lanes.length - 1 : plan.blocks.length));
      if (o.block >= 0 && o.detection) {
        // An event that is a detection by itself is drawn as both.
        const id = `${o.id} detected`;
        items.set(id, itemOf({ ...o, id, members: [o.id], fate: [], waiting: false }, input, lanes.length - 1));
      }
    }
    // On document time, what matches no block has no time at all.
    if (!pending?.documentTime) for (const miss of missesOf(input, i)) items.set(miss.id, miss);
  });
  separateTies(inputs, items);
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
  return { id, lane, title, label: format.cut(key.map((b) => b.value).join(" "), 18), start, finish, kept, lost, input, occurrence };
}

/**
 * Moves inputs of one millisecond apart by a sliver, in their order, so that an even scale can show them side by side.
 * Documents with no stamps all have one time.
 * @param {Input[]} inputs
 * @param {Map<string, Item>} items In the order of their inputs.
 */
function separateTies(inputs, items) {
  /** @type {Map<Input, number>} */
  const moments = new Map();
  let last = NaN;
  for (const input of inputs) {
    const time = Date.parse(input.time ?? "");
    last = Math.floor(last) === time ? Math.min(last + SLIVER, time + 1 - SLIVER) : time;
    moments.set(input, last);
  }
  const within = (/** @type {number} */ time, /** @type {number[]} */ moved) => moved.filter((t) => Math.floor(t) === Math.floor(time));
  const itemsOf = (/** @type {(string | undefined)[]} */ ids) => ids.flatMap((id) => items.get(id ?? "") ?? []);
  for (const item of items.values()) {
    const own = moments.get(item.input) ?? NaN;
    const starts = within(item.start, [own, ...itemsOf(item.occurrence?.members ?? []).map((member) => member.start)]);
    if (starts.length) item.start = Math.min(...starts);
    item.finish = Math.max(item.finish, ...within(item.finish, [own]));
  }
  for (const item of items.values()) {
    const others = itemsOf(item.occurrence?.fate?.map((note) => note.other) ?? []);
    item.kept = Math.max(item.kept, item.finish, ...within(item.kept, others.map((other) => other.finish)));
  }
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
