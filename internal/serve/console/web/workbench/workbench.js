// Two editors, whose draft the server runs whenever typing pauses.

import { Refusal, afterPause, attempt, get, messageOf, post, turns } from "../api.js";
import { nameIn } from "../code.js";
import { download, fill, h } from "../dom.js";
import * as format from "../format.js";
import { card, checkbox, dialog, fileButton } from "../parts.js";
import { deploy } from "./deploy.js";
import { Drafts } from "./drafts.js";
import { Editor } from "./editor.js";
import { Outcome } from "./outcome.js";

/** @import { Draft, Verdict, Visit } from "../types.js" */

const FIRST_EXAMPLE = "orders/unpaid";

/** @param {Visit} visit */
export function workbench({ params, signal }) {
  const [nextRun, nextLoad] = [turns(signal), turns(signal)];
  const drafts = new Drafts();
  const runSoon = afterPause(run);
  const edited = () => {
    drafts.edit({ query: query.text, documents: documents.text, drain: drain.input.checked });
    nextRun(); // the marks of an answer on its way would be for another text
    cancelLoad();
    picker.value = omitted.textContent = "";
    runSoon();
  };
  const query = new Editor("Query", "query", edited);
  const documents = new Editor("Documents", "xml", edited);
  const drain = checkbox("Fire the timers left at the end", edited);
  const outcome = new Outcome((place) => query.goTo(place), drain.element, signal);
  const omitted = h("span", { class: "quiet" });
  const undo = h("button", { class: "undo", title: "Bring back the draft that was replaced", click: () => step(drafts.undo) }, "Undo");
  const redo = h("button", { class: "redo", click: () => step(drafts.redo) }, "Redo");
  /** @type {HTMLSelectElement} */
  const picker = h("select", { "aria-label": "Example", change: pickExample }, h("option", { value: "", hidden: true }, "Examples"));
  /** @type {Draft[]} */
  let examples = [];
  /** The draft as the menu of examples last left it. @type {Draft | undefined} */
  let picked;

  /** What is on its way must not replace what the user has done since, now or at a reload. */
  function cancelLoad() {
    nextLoad();
    if (location.hash.includes("?")) history.replaceState(null, "", "#/workbench");
  }

  function run() {
    const turn = nextRun();
    attempt(turn, async () => {
      /** @type {Verdict} */
      const verdict = await post("workbench", turn, drafts.current).catch((error) => {
        if (error instanceof Refusal) outcome.show({ documents: 0, results: 0 });
        throw error;
      });
      query.mark(verdict.queryMarks ?? []);
      documents.mark(verdict.documentMarks ?? []);
      outcome.show(verdict);
    });
  }

  function show() {
    query.text = drafts.current.query;
    documents.text = drafts.current.documents;
    drain.input.checked = drafts.current.drain;
    picker.value = "";
    undo.ariaDisabled = String(!drafts.earlier.length);
    redo.ariaDisabled = String(!drafts.later.length);
    outcome.reset();
    run();
  }

  /** @param {() => void} move */
  function step(move) {
    cancelLoad();
    move.call(drafts);
    show();
  }

  /** @param {Partial<Draft>} change */
  function open(change) {
    cancelLoad();
    drafts.replace(change);
    show();
  }

  /** It has no name, or what the user makes of it would be deployed over a rule of that name. @param {string} name */
  function exampleDraft(name) {
    const example = examples.find((e) => e.name === name);
    return { query: example?.query ?? "", documents: example?.documents ?? "", name: "" };
  }

  /** The menu keeps its choice, so the arrow keys go on from there. One Undo takes back all such steps. */
  function pickExample() {
    const name = picker.value;
    if (drafts.current === picked) drafts.edit(exampleDraft(name));
    open(exampleDraft(name));
    picked = drafts.current;
    picker.value = name;
    omitted.textContent = "";
  }

  /** Opens the end of the log, and a subscription if one is named. @param {string} [name] */
  function load(name) {
    const turn = nextLoad();
    attempt(turn, async () => {
      const change = name ? { name, query: (await get(`subscriptions/${encodeURIComponent(name)}`, turn)).text } : {};
      /** @type {{corpus: string, omitted: number}} */
      const recent = await get("documents", turn);
      const nothing = recent.corpus ? "" : "The log has no documents";
      omitted.textContent = recent.omitted ? `${format.number(recent.omitted)} left out as large or unreadable` : nothing;
      open({ ...change, documents: recent.corpus || documents.text });
    });
  }

  function startFromDocument() {
    const pasted = h("textarea", { "aria-label": "XML", rows: 10, spellcheck: "false", autofocus: true, placeholder: "Paste XML here, or leave this empty to use the workbench's documents" });
    const problem = h("p", { class: "bad", role: "alert" });
    /** @param {Blob} xml */
    const shape = (xml, turn = nextLoad()) =>
      post("shape", turn, xml).then(
        (/** @type {Draft} */ draft) => {
          open({ query: draft.query, documents: draft.documents, name: "" });
          box.close();
        },
        (error) => turn.aborted || fill(problem, messageOf(error)),
      );
    // The mark says that this is UTF-8, whatever it declares.
    const write = h("button", { class: "primary", click: () => shape(new Blob(["\uFEFF", pasted.value.trim() || documents.text])) }, "Write the query");
    const about = h("p", {}, "The query gets a variable for each value, with samples in comments. Undo brings back your draft.");
    const box = dialog("Start from a document", about, pasted, problem, h("div", { class: "actions" }, write, fileButton("Choose a file…", shape)));
    box.addEventListener("close", cancelLoad);
  }

  function startDeploy() {
    cancelLoad();
    deploy(drafts, signal);
  }

  /** @param {string} extension @param {Editor} editor */
  const saver = (extension, editor) =>
    h("button", { class: "save", click: () => download(`${nameIn(query.text) || drafts.current.name || "draft"}.${extension}`, editor.text) }, "Download");

  const wanted = params.get("subscription");
  show();
  if (wanted) load(wanted);
  attempt(signal, async () => {
    examples = await get("examples", signal);
    picker.append(...examples.map((e) => h("option", {}, e.name)));
    if (wanted || !drafts.isBlank) return;
    drafts.edit(exampleDraft(FIRST_EXAMPLE));
    show();
  });

  return [
    h(
      "div",
      { class: "actions toolbar" },
      h("button", { class: "start", click: startFromDocument }, "Start from a document"),
      picker,
      undo,
      redo,
      h("button", { class: "primary deploy", click: startDeploy }, "Deploy…"),
    ),
    h(
      "div",
      { class: "editors" },
      card("Query", query.element, saver("exmlql", query)),
      card("Documents", documents.element, omitted, h("button", { class: "recent", click: () => load() }, "Load recent from the log"), saver("xml", documents)),
    ),
    outcome.element,
  ];
}
