import { snippet } from "../code.js";
import { h } from "../dom.js";
import * as format from "../format.js";
import { chip, facts } from "../parts.js";

/** @import { Block, Plan } from "../types.js" */

/** @param {string[] | undefined} texts */
const snippets = (texts) => texts?.map((text) => h("div", {}, snippet(text)));

/** @param {string[] | undefined} texts */
const lines = (texts) => texts?.map((text) => h("div", {}, text));

/** @param {string[] | undefined} names */
const variables = (names) => names && snippet(names.join(", "));

/** @param {Plan} plan */
export function planOf(plan) {
  return h(
    "div",
    { class: "sections" },
    plan.blocks.map(blockOf),
    plan.nodes[0].block < 0 && nodeOf(plan, 0),
    facts(["Then", lines(plan.then)], ["Output", lines(plan.outputs)], ["Time", plan.time], ["History", plan.history]),
  );
}

/**
 * @param {Block} block
 * @param {number} index
 */
function blockOf(block, index) {
  return h(
    "div",
    {},
    h("h3", {}, snippet(format.blockName(block, index)), chip("block")),
    facts(
      ["Pattern", snippet(block.pattern)],
      ["Subject", block.subject],
      ["Steps", snippets(block.steps)],
      ["Time", block.at && snippet(block.at)],
      ["Keys", variables(block.keys)],
      ["Keeps", variables(block.keeps)],
    ),
  );
}

/**
 * An operator, with the operators among its operands nested inside.
 * @param {Plan} plan
 * @param {number} index
 * @returns {HTMLElement}
 */
function nodeOf(plan, index) {
  const node = plan.nodes[index];
  const inner = (node.operands ?? []).filter((edge) => plan.nodes[edge.node].block < 0);
  return h(
    "div",
    { class: "node" },
    h("h3", {}, snippet(node.text), chip(node.operator)),
    facts(
      ["Window", node.window],
      ["Last", node.last ? format.number(node.last) : ""],
      ["Context", node.context],
      ["Keys", variables(node.keys)],
      ["Tests", snippets(node.predicates)],
      ["Stores", lines(node.stores)],
    ),
    inner.map((edge) => nodeOf(plan, edge.node)),
  );
}
