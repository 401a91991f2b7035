// Packs the items of each lane into rows.

/** @import { Scale } from "./scale.js" */
/** @import { Item, Story } from "./story.js" */

/**
 * A Box is an item in pixels. Its label is empty where there is no room for one.
 * @typedef {{left: number, right: number, tail: number, y: number, label: string}} Box
 */

const ROW = 24;
const LANE_PADDING = 9;
const MAX_ROWS = 8;
/** The room between a bar and its label, and the width of a label's letter. */
export const GAP = 9;
export const LETTER = 6.7;

/**
 * @param {Story} story
 * @param {Scale} scale
 * @param {number} top
 * @param {number} edge Where a tail ends that goes on past the scale.
 */
export function layOut(story, scale, top, edge) {
  /** @type {Map<Item, Box>} */
  const boxes = new Map();
  const items = [...story.items.values()].sort((a, b) => a.start - b.start);
  const bands = story.lanes.map((lane, index) => {
    /** Where each row is free from. @type {number[]} */
    const ends = [];
    for (const item of items.filter((item) => item.lane === index)) {
      const [left, right, tail] = [scale.x(item.start), scale.x(item.finish), Math.min(scale.x(item.kept), edge)];
      const { row, crowded } = rowFor(ends, left);
      const label = crowded ? "" : item.label;
      ends[row] = Math.max(ends[row] ?? 0, tail, label ? right + GAP + label.length * LETTER : 0) + 2 * GAP;
      boxes.set(item, { left, right, tail, label, y: top + LANE_PADDING + (row + 0.5) * ROW });
    }
    const band = { lane, top, height: Math.max(ends.length, 1) * ROW + 2 * LANE_PADDING };
    top += band.height;
    return band;
  });
  return { boxes, bands, bottom: top };
}

/**
 * The first row that is free at x or, in a full lane, the one that is free soonest.
 * @param {number[]} ends
 * @param {number} x
 */
function rowFor(ends, x) {
  const free = ends.findIndex((end) => end <= x);
  if (free >= 0 || ends.length < MAX_ROWS) return { row: free >= 0 ? free : ends.length, crowded: false };
  return { row: ends.indexOf(Math.min(...ends)), crowded: true };
}
