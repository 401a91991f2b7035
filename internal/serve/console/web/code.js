// Colours for queries and XML. It only guesses at tokens: the server alone says what a text means.

import { BIDI_CONTROL, h } from "./dom.js";

/** @import { Mark } from "./types.js" */
/** @typedef {"query" | "xml"} Language */

// Each group's name is a class in code.css. No pattern looks back over what it has passed, so any text takes linear time.
const TOKENS = {
  query:
    /(?<comment>\/\/.*|<!--[^]*?(?:-->|$))|(?<string>"[^"\n]*"?|'[^'\n]*'?)|(?<variable>\$[\p{L}\d_]+)|(?<block>#[\p{L}\d_]+)|(?<tag><\/?[\p{L}_][\p{L}\d_:.-]*>?|<\/>|\/>|(?<=[\w"*])>)|(?<keyword>\b[A-Z][A-Z-]+\b)|(?<number>\d[\w.]*)|[\p{L}\d_]+/gu,
  xml: /(?<comment><!--[^]*?(?:-->|$)|<\?[^]*?(?:\?>|$))|(?<string>(?<==)(?:"[^"<]*"|'[^'<]*'))|(?<tag><\/?[\p{L}_][\p{L}\d_:.-]*|\/?>)/gu,
};

// Past this many characters a text is plain, which keeps typing in a long one quick.
const MAX_COLOURED = 60_000;

/**
 * Returns a text as nodes, with the word at each mark underlined.
 * @param {string} text
 * @param {Language} language
 * @param {Mark[]} marks
 */
export function colour(text, language, marks = []) {
  const tokens = text.slice(0, MAX_COLOURED).matchAll(TOKENS[language]);
  const ranges = [...tokens].map(tokenRange).filter((range) => range.name);
  const underlines = marks.map((mark) => markRange(text, mark));
  const cuts = [...new Set([0, text.length, ...[...ranges, ...underlines].flatMap((r) => [r.from, r.to])])].sort((a, b) => a - b);
  let next = 0;
  return cuts.slice(1).flatMap((to, i) => {
    const from = cuts[i];
    while (ranges[next]?.to <= from) next++;
    const covering = [ranges[next], ...underlines].filter((r) => r && r.from <= from && to <= r.to);
    const piece = text.slice(from, to).split(BIDI_CONTROL).map((part, n) => (n % 2 ? h("span", { class: "control" }, part) : part));
    return covering.length ? h("span", { class: covering.map((r) => r.name).join(" ") }, piece) : piece;
  });
}

/**
 * Warns of the first control of direction, as an editor has no room to spell it out in its place.
 * @param {string} text
 * @returns {Mark[]}
 */
export function controlMarks(text) {
  const at = text.search(BIDI_CONTROL);
  if (at < 0) return [];
  const lines = text.slice(0, at + 1).split("\n");
  return [{ line: lines.length, column: [...lines[lines.length - 1]].length, message: `${text[at]} is invisible, and can make text read in another order`, warning: true }];
}

/** Returns the name that a query gives itself, even while it has a mistake. @param {string} query */
export function nameIn(query) {
  const tokens = query.matchAll(/\/\/.*|<!--[^]*?(?:-->|$)|"[^"\n]*"?|'[^'\n]*'?|([\p{L}\d_$-]+)/gu);
  const words = [...tokens].map((token) => token[1]).filter(Boolean);
  const first = words.findIndex((word) => /^(SUBSCRIPTION|WHERE)$/i.test(word));
  return words[first]?.toUpperCase() === "SUBSCRIPTION" ? words[first + 1] : undefined;
}

/** @param {RegExpExecArray} match */
function tokenRange(match) {
  const [name] = Object.entries(match.groups ?? {}).find(([, text]) => text) ?? [""];
  return { from: match.index, to: match.index + match[0].length, name };
}

/**
 * A mark at the end of a line or of the text goes on the last thing before it, where it can be seen.
 * @param {string} text
 * @param {Mark} mark
 */
function markRange(text, mark) {
  const at = offsetOf(text, mark);
  const word = /^(?:[<$#/]*[\p{L}\d_:.-]+|[^\n])/u.exec(text.slice(at, at + 200))?.[0];
  const from = word ? at : Math.max(text.slice(0, at).trimEnd().length - 1, 0);
  return { from, to: from + (word?.length ?? 1), name: mark.warning ? "warned" : "wrong" };
}

/**
 * Turns a place, which counts characters, into an index of the string.
 * @param {string} text
 * @param {{line: number, column: number}} place
 */
export function offsetOf(text, { line, column }) {
  let start = 0;
  for (let n = 1; n < line; n++) start = text.indexOf("\n", start) + 1 || text.length;
  const before = [...text.slice(start, start + 2 * column).split("\n")[0]].slice(0, Math.max(column - 1, 0));
  return start + before.join("").length;
}

/**
 * @param {string} text
 * @param {Language} language
 * @param {Mark[]} [marks]
 */
export const codeBlock = (text, language, marks) => h("pre", { class: "code" }, colour(text.trimEnd(), language, marks));

/**
 * XML with the numbers of its lines, and perhaps a mark.
 * @param {{text: string, line: number, column: number}} excerpt It starts at that line and column.
 * @param {Mark} [mark]
 */
export function numberedBlock({ text, line, column }, mark) {
  const lines = text.split("\n");
  while (!lines.at(-1)?.trim() && lines.length > Math.max((mark?.line ?? 0) - line + 1, 1)) lines.pop();
  const rows = lines.map((content, i) => {
    const marks = mark?.line === line + i ? [{ ...mark, line: 1, column: mark.column - (i ? 0 : column - 1) }] : [];
    const coloured = colour(content || " ", "xml", marks);
    return h("div", { "data-line": line + i, class: marks.length > 0 && "marked" }, h("span", {}, !i && column > 1 && "…", coloured, "\n"));
  });
  return h("pre", { class: "code numbered", tabindex: 0 }, rows);
}

/** Scrolls a numbered block, and not the page, to its mark. @param {HTMLElement} block */
export function revealMark(block) {
  const mark = block.querySelector(".wrong") ?? block.querySelector(".marked");
  if (mark) block.scrollTop += mark.getBoundingClientRect().top - block.getBoundingClientRect().top - block.clientHeight / 2;
}

/** A piece of a query within a line. @param {string} text */
export const snippet = (text) => h("code", {}, colour(text, "query"));
