// Shows the view that the address names after its #, and the server's status.

import { PATIENCE, get, poll, turns } from "./api.js";
import { fill, h, the } from "./dom.js";
import * as format from "./format.js";
import { Meter } from "./meter.js";
import { chip } from "./parts.js";
import { asides } from "./views/asides.js";
import { catalog, service } from "./views/catalog.js";
import { connectors } from "./views/connectors.js";
import { login } from "./views/login.js";
import { behind } from "./views/partitions.js";
import { result, results } from "./views/results.js";
import { site } from "./views/site.js";
import { subscription } from "./views/subscription.js";
import { subscriptions } from "./views/subscriptions.js";
import { workbench } from "./workbench/workbench.js";

/** @import { Child } from "./dom.js" */
/** @import { Status, Visit } from "./types.js" */

/** @type {Map<string, (visit: Visit) => Child>} */
const views = new Map(
  Object.entries({
    subscriptions: (/** @type {Visit} */ visit) => (visit.path[0] ? subscription : subscriptions)(visit),
    catalog: (/** @type {Visit} */ visit) => (visit.path[0] ? service : catalog)(visit),
    results: (/** @type {Visit} */ visit) => (visit.path[0] ? result : results)(visit),
    asides,
    connectors,
    site,
    workbench,
  }),
);

const unlocked = new AbortController();
const nextVisit = turns(unlocked.signal);

function route() {
  const [address, query] = location.hash.slice("#/".length).split("?");
  const [first, ...path] = address.split("/").map(decode);
  const name = views.has(first) ? first : "subscriptions";
  for (const a of the("nav").querySelectorAll("a")) {
    a.ariaCurrent = a.hash === `#/${name}` ? "page" : null;
    if (a.ariaCurrent) document.title = `${path[0] || a.text} · exmlqld`;
  }
  the("main").className = name;
  fill(the("main"), views.get(name)?.({ path, params: new URLSearchParams(query), signal: nextVisit() }));
}

/** @param {string} part */
function decode(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

const entries = new Meter();

async function showStatus() {
  /** @type {Status} */
  const status = await get("status", unlocked.signal, {}, PATIENCE.status).catch((error) => {
    fill(the("#status"), !unlocked.signal.aborted && chip("unavailable", "bad"));
    throw error;
  });
  entries.read(status.sequence);
  fill(
    the("#status"),
    h("span", { title: "The last log entry that the engine has handled" }, `log entry ${format.number(status.sequence)}`),
    !!entries.rate && h("span", {}, format.rate(entries.rate)),
    status.full && chip("refusing documents", "bad"),
    behind(status.lag) || chip("live", "good"),
  );
}

addEventListener("hashchange", route, { signal: unlocked.signal });
addEventListener(
  "locked",
  () => {
    unlocked.abort();
    the("main").className = "login";
    fill(the("main"), login());
  },
  { once: true },
);
route();
poll(unlocked.signal, showStatus, 2000);
