// Keeps the draft, and those that it has replaced, for as long as the tab. The last query also outlasts it.

/** @import { Draft } from "../types.js" */

const KEY = "exmlqld-drafts";
const MOST_KEPT = 20;

export class Drafts {
  /** @type {Draft} */
  current = { query: localStorage.getItem(KEY) ?? "", documents: "", drain: true, name: "" };
  /** @type {Draft[]} */
  earlier = [];
  /** @type {Draft[]} */
  later = [];

  constructor() {
    Object.assign(this, JSON.parse(sessionStorage.getItem(KEY) ?? "{}"));
  }

  get isBlank() {
    return !this.current.query.trim() && !this.current.documents.trim();
  }

  /** @param {Partial<Draft>} change */
  edit(change) {
    this.current = { ...this.current, ...change };
    // Documents may come from the log, so they are not left on the disk.
    store(localStorage, this.current.query);
    for (let kept = MOST_KEPT; kept >= 0; kept = kept ? kept >> 1 : -1) {
      const newest = (/** @type {Draft[]} */ all) => all.slice(Math.max(all.length - kept, 0));
      if (store(sessionStorage, JSON.stringify({ current: this.current, earlier: newest(this.earlier), later: newest(this.later) }))) return;
    }
    store(sessionStorage, JSON.stringify({ current: { ...this.current, documents: "" } }));
  }

  /** Is edit, but can be undone. @param {Partial<Draft>} change */
  replace(change) {
    const next = { ...this.current, ...change };
    if (!this.isBlank && (next.query !== this.current.query || next.documents !== this.current.documents)) this.earlier.push(this.current);
    this.edit(next);
  }

  undo() {
    this.#move(this.earlier, this.later);
  }

  redo() {
    this.#move(this.later, this.earlier);
  }

  /**
   * @param {Draft[]} from
   * @param {Draft[]} to
   */
  #move(from, to) {
    const next = from.pop();
    if (!next) return;
    to.push(this.current);
    this.edit(next);
  }
}

/**
 * Reports whether there was room.
 * @param {Storage} storage
 * @param {string} text
 */
function store(storage, text) {
  try {
    storage.setItem(KEY, text);
    return true;
  } catch {
    return false;
  }
}
