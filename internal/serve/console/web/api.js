// Requests to the server, and what the page shows when they fail.

import { spelledOut, the } from "./dom.js";
import * as format from "./format.js";

const TOKEN = "exmlqld-token";

/** The token lasts as long as the tab, and unlike a cookie is never sent for another page. @param {string} token */
export function setToken(token) {
  sessionStorage.setItem(TOKEN, token);
}

export function hasToken() {
  return sessionStorage.getItem(TOKEN) !== null;
}

/** How many milliseconds an answer may take. The server gives up a little sooner, and says why. */
export const PATIENCE = { status: 5000, usual: 12_000, replay: 125_000 };

/** The server has understood a request and turned it down, so asking again is of no use. */
export class Refusal extends Error {}

/**
 * @param {string} path
 * @param {AbortSignal} signal
 * @param {Record<string, string>} params
 */
export function get(path, signal, params = {}, patience = PATIENCE.usual) {
  return request(`${path}?${new URLSearchParams(params)}`, signal, patience);
}

/**
 * @param {string} path
 * @param {AbortSignal} signal
 * @param {object} body A Blob goes as it is, and anything else as JSON.
 */
export function post(path, signal, body, patience = PATIENCE.usual) {
  return request(path, signal, patience, { method: "POST", body: body instanceof Blob ? body : JSON.stringify(body) });
}

/**
 * @param {string} path
 * @param {AbortSignal} signal
 * @param {number} patience
 * @param {RequestInit} [options]
 * @returns {Promise<any>}
 */
async function request(path, signal, patience, options) {
  const headers = new Headers({ "Exmlql-Console": "1" });
  if (hasToken()) headers.set("Authorization", `Bearer ${sessionStorage.getItem(TOKEN)}`);
  const impatience = new AbortController();
  const timer = setTimeout(() => impatience.abort(), patience);
  let response, text;
  try {
    // Through the cache, a request would wait behind a hung one for the same address.
    response = await fetch(`api/${path}`, { ...options, headers, cache: "no-store", signal: AbortSignal.any([signal, impatience.signal]) });
    text = await response.text();
  } catch {
    throw new Error("the server does not answer");
  } finally {
    clearTimeout(timer);
  }
  if (response.status === 401) dispatchEvent(new Event("locked"));
  if (response.ok) return JSON.parse(text);
  const isJSON = response.headers.get("Content-Type") === "application/json";
  throw new (response.status < 500 ? Refusal : Error)(isJSON ? JSON.parse(text).error : text.trim());
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** The failures of what is still on the page. @type {Map<AbortSignal, {message: string, leavesOld: boolean}>} */
const troubles = new Map();
/** When each signal's task last went well. @type {WeakMap<AbortSignal, number>} */
const renewed = new WeakMap();

/**
 * @param {AbortSignal} signal
 * @param {string} [message]
 */
function setTrouble(signal, message, isRefusal = false) {
  if (message && !troubles.has(signal)) signal.addEventListener("abort", () => setTrouble(signal));
  // A refusal is an answer, so it outdates only what the same task has shown before.
  if (message) troubles.set(signal, { message: spelledOut(message), leavesOld: !isRefusal || renewed.has(signal) });
  else troubles.delete(signal);
  const since = Math.min(...[...troubles.keys()].map((failed) => renewed.get(failed) ?? Infinity));
  const age = since < Infinity ? ` What is shown is old, from ${format.clock(since - (since % 1000))} UTC.` : "";
  const banner = the("#trouble");
  const text = troubles.size ? [...troubles.values()].at(-1)?.message + age : "";
  if (banner.textContent !== text) banner.textContent = text; // or a screen reader would say it again
  banner.hidden = troubles.size === 0;
  document.body.classList.toggle("old", [...troubles.values()].some((trouble) => trouble.leavesOld));
}

/**
 * Runs a task once, and reports whether that settles it. A failure shows until the signal ends or its task succeeds.
 * @param {AbortSignal} signal
 * @param {() => Promise<unknown>} task
 */
async function tryOnce(signal, task) {
  try {
    await task();
    renewed.set(signal, Date.now());
    setTrouble(signal);
    return true;
  } catch (error) {
    const isFinal = error instanceof Refusal;
    if (!signal.aborted) setTrouble(signal, `${messageOf(error)}${isFinal ? "" : "; trying again"}.`, isFinal);
    return isFinal;
  }
}

/** @param {number} ms */
const sleep = (ms) => new Promise((resume) => setTimeout(resume, ms));

/**
 * Runs a task that changes nothing on the server until it succeeds, is refused, or the signal ends.
 * @param {AbortSignal} signal
 * @param {() => Promise<unknown>} task
 */
export async function attempt(signal, task) {
  const own = AbortSignal.any([signal]);
  for (let pause = 500; !own.aborted && !(await tryOnce(own, task)); pause = Math.min(2 * pause, 4000)) await sleep(pause);
}

/**
 * Repeats a task, with a pause after each time, until the signal ends. A hidden tab asks the server nothing.
 * @param {AbortSignal} signal
 * @param {() => Promise<unknown>} task
 */
export async function poll(signal, task, pause = 1000) {
  const own = AbortSignal.any([signal]);
  for (let first = true; !own.aborted; first = false) {
    if (first || !document.hidden) await tryOnce(own, task);
    await sleep(pause);
  }
}

/**
 * Returns a source of signals, each of which ends when the next is taken, so that a slow answer cannot replace a newer one.
 * @param {AbortSignal} parent
 */
export function turns(parent) {
  let current = new AbortController();
  return () => {
    current.abort();
    current = new AbortController();
    return AbortSignal.any([parent, current.signal]);
  };
}

/**
 * Returns a function that calls action once typing has paused.
 * @param {() => unknown} action
 */
export function afterPause(action) {
  let timer = 0;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, 250);
  };
}
