// The explanation in words: a list of the inputs, and all that is known of the chosen one.

import { codeBlock } from "../code.js";
import { h } from "../dom.js";
import * as format from "../format.js";
import { chip } from "../parts.js";
import { isNearMiss } from "./story.js";

/** @import { Input, Note, Place } from "../types.js" */
/** @import { Item, Story } from "./story.js" */
/** @typedef {{story: Story, choose: (item: Item) => void, goTo?: (place: Place) => void}} Context */

/** @param {string} text */
const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/**
 * A line of the list: what the input matched, or else how it missed.
 * @param {Input} input
 * @param {Story} story
 */
export function summaryOf(input, story) {
  const { notes = [], occurrences = [] } = input;
  const lanes = new Set(occurrences.flatMap((o) => story.lanes[story.items.get(o.id)?.lane ?? -1] ?? []));
  if (occurrences.some((o) => o.detection)) lanes.add(story.lanes[story.lanes.length - 1]);
  const marks = [...lanes].map((lane) => h("span", { class: `chip lane ${lane.colour}` }, format.cut(lane.name, 11).replace(/^Detections$/, "detection").replace(/^Partial$/, "partial match")));
  if (notes.some((note) => note.kind === "refused" || note.kind === "set-aside")) marks.push(chip("set aside", "bad"));
  if (!marks.length) marks.push(notes.some(isNearMiss) ? chip("near miss", "hollow") : chip("no match"));
  return [h("span", {}, capital(input.title)), h("code", {}, input.subject), h("span", {}, marks)];
}

/**
 * @param {Input} input
 * @param {Item | undefined} chosen It comes first.
 * @param {Context} context
 */
export function detailOf(input, chosen, context) {
  const items = (input.occurrences ?? []).flatMap((o) => context.story.items.get(o.id) ?? []);
  items.sort((a, b) => Number(b === chosen) - Number(a === chosen));
  const notes = input.notes && h("section", {}, h("ol", {}, input.notes.map((note) => noteOf(note, context))));
  const occurrences = items.map((item) => occurrenceOf(item, context));
  const omitted = !!input.omitted && h("p", { class: "quiet" }, `${format.count(input.omitted, "more occurrence")} cannot be listed.`);
  return [
    h("div", {}, chosen?.occurrence ? [...occurrences, notes] : [notes, ...occurrences], omitted),
    h("div", {}, sourcesOf(input, chosen, context.story).map(documentOf)),
  ];
}

/**
 * The documents behind a detection, or else the input's own.
 * @param {Input} input
 * @param {Item | undefined} chosen
 * @param {Story} story
 */
function sourcesOf(input, chosen, story) {
  const members = (chosen?.occurrence?.members ?? []).flatMap((id) => story.items.get(id)?.input ?? []);
  return [...new Set([...members, input])].filter((source) => source.xml);
}

/** @param {Input} input */
function documentOf({ title, subject, time, xml = "" }) {
  const about = [subject, time && format.moment(time)].filter(Boolean).join(" · ");
  return h("section", {}, h("h3", {}, capital(title), h("span", { class: "quiet" }, about)), codeBlock(xml, "xml"));
}

/**
 * @param {Item} item
 * @param {Context} context
 */
function occurrenceOf({ title, lane, start, finish, occurrence }, context) {
  const interval = Math.floor(start) === Math.floor(finish) ? format.clock(start) : `${format.clock(start)} to ${format.clock(finish)}`;
  const about = [format.key(occurrence?.key), interval].filter(Boolean).join(" · ");
  return h(
    "section",
    { class: context.story.lanes[lane].colour },
    h("h3", { class: "dotted" }, capital(title), h("span", { class: "quiet" }, about)),
    h("ol", {}, occurrence?.fate?.map((note) => noteOf(note, context)), occurrence?.waiting && h("li", {}, h("time"), "is still stored at the end")),
  );
}

/**
 * @param {Note} note
 * @param {Context} context
 */
function noteOf({ time, text, place, other, xml }, { story, choose, goTo }) {
  const related = story.items.get(other ?? "");
  const sentence = format.sentence(text);
  const [before, ...after] = related ? sentence.split(related.title) : [sentence];
  const mention = related && after.length > 0 && h("button", { class: "plain", click: () => choose(related) }, related.title);
  const toQuery = place && goTo && h("button", { class: "plain place", title: "Show in the query", click: () => goTo(place) }, `line ${place.line}`);
  return h(
    "li",
    {},
    h("time", {}, time && format.clock(time)),
    h("div", {}, before, mention, after.join(related?.title), toQuery, xml && codeBlock(xml, "xml")),
  );
}
