// Puts a draft in force, after showing what that would change.

import { PATIENCE, Refusal, afterPause, attempt, messageOf, post, turns } from "../api.js";
import { fill, h } from "../dom.js";
import * as format from "../format.js";
import { checkbox, dialog, link, notice } from "../parts.js";

/** @import { Child } from "../dom.js" */
/** @import { Deployed, SyncChange } from "../types.js" */
/** @import { Drafts } from "./drafts.js" */

/** @typedef {{query: string, name: string, cold: boolean}} Deployment */

/**
 * Only a deployment that has been previewed is ever sent. Until it is sent, to close the dialog or leave the view calls it off.
 * From then on the server may carry it out whatever the browser does, so its outcome is awaited and told.
 * @param {Drafts} drafts
 * @param {AbortSignal} visit
 */
export function deploy(drafts, visit) {
  const { query } = drafts.current;
  const closing = new AbortController();
  const onScreen = AbortSignal.any([visit, closing.signal]);
  const nextTurn = turns(onScreen);
  const previewSoon = afterPause(() => name.disabled || preview());
  const renamed = () => {
    nextTurn();
    confirm.disabled = true;
    previewSoon();
  };
  const name = h("input", { type: "text", "aria-label": "Name", value: drafts.current.name, spellcheck: "false", input: renamed });
  const naming = h("label", { hidden: true }, "Name", name);
  const cold = checkbox("Start empty, and drop the open matches", () => preview());
  const report = h("div", { class: "report", role: "status", tabindex: -1 });
  const confirm = h("button", { class: "primary", disabled: true }, "Deploy");
  const choices = h("div", { class: "actions" }, confirm, cold.element);

  /**
   * @param {Deployment} deployment
   * @param {AbortSignal} signal
   * @param {boolean} dryRun
   * @returns {Promise<Deployed>}
   */
  const sync = (deployment, signal, dryRun) => post("deploy", signal, { ...deployment, dryRun }, PATIENCE.replay);

  /** @param {Deployed} dry */
  const gist = (dry) => JSON.stringify(dry.report?.changes.map((change) => [change.name, change.diff, change.refusal]));

  /** @param {string} remark It stands above whatever the preview comes to. */
  function preview(remark = "") {
    const turn = nextTurn();
    const deployment = { query, name: name.value.trim(), cold: cold.input.checked };
    const tell = (/** @type {Child} */ content) => fill(report, remark && h("p", { class: "warn" }, remark), content);
    confirm.disabled = true;
    name.disabled = cold.input.disabled = false;
    tell(h("p", { class: "quiet" }, "Comparing with the server…"));
    attempt(turn, async () => {
      try {
        tell(offer(deployment, await sync(deployment, turn, true)));
      } catch (error) {
        const isFinal = error instanceof Refusal;
        if (!turn.aborted) tell(h("pre", { class: "code bad" }, messageOf(error), !isFinal && "; trying again"));
        if (!isFinal) throw error;
      }
    });
  }

  /**
   * Sets the controls for a dry run, and returns what that says.
   * @param {Deployment} deployment
   * @param {Deployed} dry
   */
  function offer(deployment, dry) {
    const changes = dry.report?.changes ?? [];
    const nothing = dry.report ? "The server has this already, so nothing would change." : "The query has no SUBSCRIPTION line, so give it a name.";
    naming.hidden = !dry.isUnnamed;
    cold.element.hidden = !changes.some((change) => change.open > 0 || change.refusal) && !deployment.cold;
    confirm.disabled = !changes.length || changes.some((change) => change.refusal);
    confirm.onclick = () => commit(deployment, dry);
    return changes.length ? changes.map((change) => describe(change, true)) : h("p", {}, nothing);
  }

  /**
   * @param {Deployment} deployment
   * @param {Deployed} shown
   */
  async function commit(deployment, shown) {
    const names = format.cut(shown.names.join(", "), 200);
    report.focus(); // as a control that is disabled loses the focus
    confirm.disabled = name.disabled = cold.input.disabled = true;
    fill(report, h("p", { class: "quiet" }, "Checking that the preview still holds…"));
    const obstacle = await sync(deployment, nextTurn(), true).then(
      (dry) => gist(dry) !== gist(shown) && "The server has changed meanwhile, so nothing was deployed. Look again.",
      (error) => `Nothing was deployed: ${messageOf(error)}`,
    );
    if (onScreen.aborted) return notice(h("p", {}, `The deploy of ${names} was called off, and nothing has changed.`));
    if (obstacle) return preview(obstacle);
    if (shown.isUnnamed) drafts.edit({ name: deployment.name });
    await send(deployment, names);
  }

  /**
   * @param {Deployment} deployment
   * @param {string} names
   */
  async function send(deployment, names) {
    const moveOut = () => notice(report);
    onScreen.addEventListener("abort", moveOut);
    fill(report, h("p", { class: "quiet" }, `Deploying ${names}… This can no longer be called off.`));
    try {
      const changes = (await sync(deployment, new AbortController().signal, false)).report?.changes ?? [];
      naming.hidden = choices.hidden = true;
      fill(report, changes.length ? changes.map((change) => describe(change, false)) : h("p", {}, `The server had ${names} already.`));
      if (!onScreen.aborted) report.querySelector("a")?.focus();
    } catch (error) {
      const failure = `The deploy of ${names} ${error instanceof Refusal ? "was refused" : "may or may not have happened"}: ${messageOf(error)}`;
      if (onScreen.aborted) fill(report, h("p", { class: "bad" }, failure));
      else preview(failure);
    } finally {
      onScreen.removeEventListener("abort", moveOut);
    }
  }

  cold.element.hidden = true;
  dialog("Deploy", naming, report, choices).addEventListener("close", () => closing.abort());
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
    refusal && h("p", { class: "bad" }, refusal.replace(/give --cold.*/, "tick the box below.")),
    warnings.map((warning) => h("p", { class: "warn" }, warning)),
    diff && h("pre", { class: "code diff" }, diff.trimEnd().split("\n").map((line) => h("span", { class: tone(line) }, `${line}\n`))),
  );
}
