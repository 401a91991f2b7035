// Two editors, whose draft the server runs whenever typing pauses.

import { afterPause, attempt, get, post, turns } from "../api.js";
import { h } from "../dom.js";
import * as format from "../format.js";
import { card, checkbox } from "../parts.js";
import { Editor } from "./editor.js";
import { Outcome } from "./outcome.js";

/** @import { Draft, Verdict, Visit } from "../types.js" */

const DRAFT = "exmlqld-draft";
const FIRST_EXAMPLE = "orders/unpaid";

/** @param {Visit} visit */
export function workbench({ params, signal }) {
  const nextTurn = turns(signal);
  const runSoon = afterPause(run);
  const edited = () => {
    nextTurn(); // the marks of an answer on its way would be for another text
    omitted.textContent = "";
    runSoon();
  };
  const query = new Editor("Query", "query", edited);
  const documents = new Editor("Documents", "xml", edited);
  const drain = checkbox("Fire the timers left at the end", run, true);
  const outcome = new Outcome((place) => query.goTo(place), drain.element, signal);
  const omitted = h("span", { class: "quiet" });
  /** @type {HTMLSelectElement} */
  const picker = h("select", { "aria-label": "Example", change: () => pickExample(picker.value) }, h("option", { value: "", hidden: true }, "Examples"));
  /** @type {(Draft & {name: string})[]} */
  let examples = [];

  function run() {
    const turn = nextTurn();
    const draft = { query: query.text, documents: documents.text, drain: drain.input.checked };
    attempt(turn, async () => {
      remember(draft);
      /** @type {Verdict} */
      const verdict = await post("workbench", turn, draft);
      query.mark(verdict.queryMarks ?? []);
      documents.mark(verdict.documentMarks ?? []);
      outcome.show(verdict);
    });
  }

  /** @param {Partial<Draft> | undefined} draft */
  function open(draft) {
    query.text = draft?.query ?? query.text;
    documents.text = draft?.documents ?? documents.text;
    drain.input.checked = draft?.drain ?? drain.input.checked;
    outcome.reset();
    run();
  }

  /** @param {string} name */
  function pickExample(name) {
    const example = examples.find((e) => e.name === name);
    picker.value = omitted.textContent = "";
    open({ query: example?.query, documents: example?.documents });
  }

  async function recentDocuments() {
    /** @type {{corpus: string, omitted: number}} */
    const recent = await get("documents", signal);
    const nothing = recent.corpus ? "" : "The log has no documents";
    omitted.textContent = recent.omitted ? `${format.number(recent.omitted)} left out as large or unreadable` : nothing;
    return recent.corpus || undefined; // which keeps what is in the editor
  }

  attempt(signal, async () => {
    examples = await get("examples", signal);
    picker.append(...examples.map((e) => h("option", {}, e.name)));
    const name = params.get("subscription");
    const saved = sessionStorage.getItem(DRAFT);
    if (name) {
      open({ query: (await get(`subscriptions/${encodeURIComponent(name)}`, signal)).text, documents: await recentDocuments() });
      history.replaceState(null, "", "#/workbench"); // so that a reload keeps the edits
    } else if (saved) open(JSON.parse(saved));
    else pickExample(FIRST_EXAMPLE);
  });

  const loadRecent = () => attempt(signal, async () => open({ documents: await recentDocuments() }));
  return [
    h(
      "div",
      { class: "editors" },
      card("Query", query.element, picker),
      card("Documents", documents.element, omitted, h("button", { class: "recent", click: loadRecent }, "Load recent from the log")),
    ),
    outcome.element,
  ];
}

/** @param {Draft} draft */
function remember(draft) {
  try {
    sessionStorage.setItem(DRAFT, JSON.stringify(draft));
  } catch {
    // One too large to keep is also too large to run, which the server will say.
  }
}
