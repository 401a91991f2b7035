import { h, svg } from "../dom.js";
import * as format from "../format.js";
import { GAP, LETTER, layOut } from "./layout.js";
import { scaleFor } from "./scale.js";

/** @import { Box } from "./layout.js" */
/** @import { Scale } from "./scale.js" */
/** @import { Item, Lane, Link, Story } from "./story.js" */

const GUTTER = 130;
const AXIS = 28;
const MARGIN = { left: 36, right: 90 };
const RADIUS = 6;

/**
 * Draws one lane for each block, and one for the detections.
 * @param {Story} story
 * @param {{width: number, even: boolean, isChosen: (item: Item) => boolean, choose: (item: Item) => void}} options
 */
export function timeline(story, { width, even, isChosen, choose }) {
  const scale = scaleFor([...story.items.values()], GUTTER + MARGIN.left, width - MARGIN.right, even);
  const { boxes, bands, bottom } = layOut(story, scale, AXIS, width);
  const boxOf = (/** @type {Item} */ item) => /** @type {Box} */ (boxes.get(item));
  const links = story.links.map((link) => linkOf(link, boxOf(link.from), boxOf(link.to), story.lanes, isChosen(link.from) || isChosen(link.to)));
  return svg(
    "svg",
    { class: "timeline", width, height: bottom, role: "group", "aria-label": "Timeline" },
    bands.map((band) => bandOf(band, width)),
    axisOf(scale, bottom),
    links.map((link) => link.line),
    [...boxes].map(([item, box]) => {
      const attributes = {
        class: `item ${story.lanes[item.lane].colour}${item.lost ? " lost" : ""}${isChosen(item) ? " chosen" : ""}`,
        "data-id": item.id,
        role: "button",
        tabindex: 0,
        click: () => choose(item),
        keydown: (/** @type {KeyboardEvent} */ event) => event.key === "Enter" && choose(item),
      };
      return svg("g", attributes, svg("title", {}, item.title), item.occurrence ? barOf(item, box, width) : missOf(box));
    }),
    links.map((link) => link.joint),
  );
}

/**
 * @param {{lane: Lane, top: number, height: number}} band
 * @param {number} width
 */
function bandOf({ lane, top, height }, width) {
  const y = top + (lane.about ? 18 : 25);
  return svg(
    "g",
    { class: `band ${lane.colour}` },
    svg("rect", { class: "ground", y: top, width, height }),
    svg("path", { class: "rule", d: `M0 ${top + 0.5}H${width}M${GUTTER + 0.5} ${top}v${height}` }),
    svg("text", { class: "name", x: 16, y }, format.cut(lane.name, 11)),
    svg("text", { class: "about", x: 16, y: y + 15 }, format.cut(lane.about, 15)),
  );
}

/**
 * @param {Scale} scale
 * @param {number} bottom
 */
function axisOf({ x, ticks, first, last }, bottom) {
  const isLong = last - first > 86400e3;
  const label = (/** @type {number} */ time) => (isLong ? format.moment(time).slice(5, 16) : format.clock(time));
  return svg(
    "g",
    { class: "axis" },
    svg("text", { x: 16, y: 18 }, `${format.day(first)} UTC`),
    ticks.map((time) => [
      svg("path", { d: `M${Math.round(x(time)) + 0.5} ${AXIS}V${bottom}` }),
      svg("text", { x: x(time), y: 18, "text-anchor": "middle" }, label(time)),
    ]),
  );
}

/**
 * A bar for the event's interval, and a thin tail for as long as it was stored.
 * @param {Item} item
 * @param {Box} box
 * @param {number} edge
 */
function barOf(item, { left, right, tail, y, label }, edge) {
  const capsule = (/** @type {string} */ name, /** @type {number} */ r) =>
    svg("rect", { class: name, x: left - r, y: y - r, width: right - left + 2 * r, height: 2 * r, rx: r });
  const afterLabel = label ? right + GAP + 6 + label.length * LETTER : right;
  return [
    capsule("halo", RADIUS + 4),
    tail > afterLabel && svg("path", { class: "tail", d: `M${afterLabel} ${y}H${tail}` }),
    item.lost && tail > afterLabel && tail < edge && svg("path", { class: "cross", d: `M${tail - 4} ${y - 4}l8 8m0 -8l-8 8` }),
    capsule("bar", RADIUS),
    label && svg("text", { x: right + GAP + 3, y: y + 4 }, label),
  ];
}

/** @param {Box} box */
function missOf({ left: cx, y: cy }) {
  return [svg("circle", { class: "halo", cx, cy, r: RADIUS + 3 }), svg("circle", { class: "miss", cx, cy, r: RADIUS - 2 })];
}

/**
 * A line from an event to what it acted on. As it is straight down at the event's own time, it meets the other's bar or tail.
 * @param {Link} link
 * @param {Box} from
 * @param {Box} to
 * @param {Lane[]} lanes
 * @param {boolean} chosen
 */
function linkOf(link, from, to, lanes, chosen) {
  const x = Math.min(Math.max(from.right, to.left), to.tail);
  const name = `${link.kind} ${lanes[link.from.lane].colour}${chosen ? " chosen" : ""}`;
  return {
    line: svg("path", { class: `link ${name}`, d: `M${from.right} ${from.y}L${x} ${to.y}` }),
    // On a dot, a joint would make the ring of a near miss.
    joint: link.kind === "member" && to.right - to.left > 2 * RADIUS && svg("circle", { class: "joint", cx: x, cy: to.y, r: 2.5 }),
  };
}

export function legend() {
  const key = (/** @type {string} */ text, /** @type {SVGElement[]} */ ...shapes) =>
    h("span", {}, svg("svg", { class: "timeline", width: 22, height: 14 }, svg("g", { class: "item lane-partial" }, shapes)), text);
  return h(
    "div",
    { class: "legend" },
    key("event", svg("rect", { class: "bar", x: 3, y: 2, width: 18, height: 10, rx: 5 })),
    key("stored", svg("path", { class: "tail", d: "M3 7h18" })),
    key("came to nothing", svg("path", { class: "cross", d: "M12 3l8 8m0 -8l-8 8" })),
    key("near miss", svg("circle", { class: "miss", cx: 16, cy: 7, r: 4 })),
  );
}
