// Requests to the server, and what the page shows when they fail.

import { the } from "./dom.js";

const TOKEN = "exmlqld-token";

/** The token lasts as long as the tab, and unlike a cookie is never sent for another page. @param {string} token */
export function setToken(token) {
  sessionStorage.setItem(TOKEN, token);
}

export function hasToken() {
  return sessionStorage.getItem(TOKEN) !== null;
}

/**
 * @param {string} path
 * @param {AbortSignal} signal
 * @param {Record<string, string>} params
 */
export function get(path, signal, params = {}) {
  return request(`${path}?${new URLSearchParams(params)}`, { signal });
}

/**
 * @param {string} path
 * @param {AbortSignal} signal
 * @param {object} body
 */
export function post(path, signal, body) {
  return request(path, { signal, method: "POST", body: JSON.stringify(body) });
}

/**
 * @param {string} path
 * @param {RequestInit} options
 * @returns {Promise<any>}
 */
async function request(path, options) {
  const headers = new Headers();
  if (hasToken()) headers.set("Authorization", `Bearer ${sessionStorage.getItem(TOKEN)}`);
  const response = await fetch(`api/${path}`, { ...options, headers }).catch(() => {
    throw new Error("the server does not answer");
  });
  if (response.status === 401) dispatchEvent(new Event("locked"));
  if (response.ok) return response.json();
  const isJSON = response.headers.get("Content-Type") === "application/json";
  throw new Error(isJSON ? (await response.json()).error : await response.text());
}

/** The failures of what is still on the page. @type {Map<AbortSignal, string>} */
const troubles = new Map();

/**
 * @param {AbortSignal} signal
 * @param {string} [message]
 */
function setTrouble(signal, message) {
  if (message && !troubles.has(signal)) signal.addEventListener("abort", () => setTrouble(signal));
  if (message) troubles.set(signal, message);
  else troubles.delete(signal);
  const banner = the("#trouble");
  banner.textContent = [...troubles.values()].at(-1) ?? "";
  banner.hidden = troubles.size === 0;
}

/**
 * Runs a task, and shows its failure until the signal ends or a task with the same signal succeeds.
 * @param {AbortSignal} signal
 * @param {() => Promise<unknown>} task
 */
export async function attempt(signal, task) {
  try {
    await task();
    setTrouble(signal);
  } catch (error) {
    if (!signal.aborted) setTrouble(signal, error instanceof Error ? error.message : String(error));
  }
}

/**
 * Repeats a task, with a pause after each time, until the signal ends. A hidden tab asks the server nothing.
 * @param {AbortSignal} signal
 * @param {() => Promise<unknown>} task
 */
export async function poll(signal, task, pause = 1000) {
  const own = AbortSignal.any([signal]);
  for (let first = true; !own.aborted; first = false) {
    if (first || !document.hidden) await attempt(own, task);
    await new Promise((resume) => setTimeout(resume, pause));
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
