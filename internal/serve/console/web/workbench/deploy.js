// Puts a draft in force, after showing what that would change.

import { PATIENCE, afterPause, messageOf, post, turns } from "../api.js";
import { fill, h } from "../dom.js";
import * as format from "../format.js";
import { checkbox, dialog, link } from "../parts.js";

/** @import { Deployed, SyncChange } from "../types.js" */
/** @import { Drafts } from "./drafts.js" */

/**
 * @param {Drafts} drafts
 * @param {AbortSignal} signal
 */
export function deploy(drafts, signal) {
  const nextTurn = turns(signal);
  const previewSoon = afterPause(preview);
  const renamed = () => {
    nextTurn();
    confirm.disabled = true;
    previewSoon();
  };
  const name = h("input", { type: "text", "aria-label": "Name", value: drafts.current.name, spellcheck: "false", input: renamed });
  const naming = h("label", { hidden: true }, "Name", name);
  const cold = checkbox("Start empty, and drop the open matches", () => preview());
  const report = h("div", { class: "report", role: "status" });
  const confirm = h("button", { class: "primary", disabled: true, click: commit }, "Deploy");
  const choices = h("div", { class: "actions" }, confirm, cold.element);
  /** What the user has been shown. */
  let shown = "";

  /**
   * @param {AbortSignal} turn
   * @param {boolean} dryRun
   * @returns {Promise<Deployed>}
   */
  const sync = (turn, dryRun) => post("deploy", turn, { query: drafts.current.query, name: name.value.trim(), dryRun, cold: cold.input.checked }, PATIENCE.replay);

  /** @param {Deployed} dry */
  const gist = (dry) => JSON.stringify(dry.report?.changes.map((change) => [change.name, change.diff, change.refusal]));

  /** @param {Deployed} dry */
  function showPreview(dry, remark = "") {
    const changes = dry.report?.changes ?? [];
    const nothing = dry.report ? "The server has this already, so nothing would change." : "The query has no SUBSCRIPTION line, so give it a name.";
    shown = gist(dry);
    naming.hidden = !dry.isUnnamed;
    cold.element.hidden = !changes.some((change) => change.open > 0 || change.refusal) && !cold.input.checked;
    confirm.disabled = !changes.length || changes.some((change) => change.refusal);
    fill(report, remark && h("p", { class: "warn" }, remark), changes.length ? changes.map((change) => describe(change, true)) : h("p", {}, nothing));
  }

  /** @param {(turn: AbortSignal) => Promise<unknown>} work */
  async function busy(work) {
    const turn = nextTurn();
    confirm.disabled = true;
    await work(turn).catch((error) => turn.aborted || fill(report, h("pre", { class: "code bad" }, messageOf(error))));
  }

  function preview() {
    fill(report, h("p", { class: "quiet" }, "Comparing with the server…"));
    busy(async (turn) => showPreview(await sync(turn, true)));
  }

  function commit() {
    busy(async (turn) => {
      const dry = await sync(turn, true);
      if (gist(dry) !== shown) return showPreview(dry, "The server has changed meanwhile, so nothing was deployed. Look again.");
      const done = await sync(turn, false);
      drafts.edit({ name: done.names[0] });
      naming.hidden = choices.hidden = true;
      fill(report, done.report?.changes.map((change) => describe(change, false)));
      report.querySelector("a")?.focus();
    });
  }

  cold.element.hidden = true;
  dialog("Deploy", naming, report, choices);
  preview();
}

/**
 * @param {SyncChange} change
 * @param {boolean} isDry
 */
function describe({ name, outcome, open, state, diff, refusal, warnings = [] }, isDry) {
  const matches = `${format.number(open)} open match${open === 1 ? "" : "es"}`;
  const fate = refusal ? "at stake" : state === "rebuilt" ? "rebuilt from the log" : state;
  const verb = isDry ? `Would ${outcome.replace(/d$/, "")} ` : `${outcome === "created" ? "Created" : "Replaced"} `;
  const tone = (/** @type {string} */ line) => ({ "+": "good", "-": "bad", "@": "quiet" })[line[0]];
  return h(
    "section",
    {},
    h("h3", {}, verb, isDry ? name : link(name, "subscriptions", name), open > 0 && h("span", { class: "quiet" }, `: ${matches} ${fate}`)),
    refusal && h("p", { class: "bad" }, refusal),
    warnings.map((warning) => h("p", { class: "warn" }, warning)),
    diff && h("pre", { class: "code diff" }, diff.trimEnd().split("\n").map((line) => h("span", { class: tone(line) }, `${line}\n`))),
  );
}
