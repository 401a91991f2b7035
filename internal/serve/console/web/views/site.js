import { get, poll } from "../api.js";
import { h, refill, svg } from "../dom.js";
import * as format from "../format.js";
import { card, chip, empty, heading, link, table } from "../parts.js";

/** @import { Visit } from "../types.js" */

/**
 * These follow client.Site.
 * @typedef {{documents: number, bytes: number, rate: number}} Traffic
 * @typedef {{site: string, upstream?: boolean, up: boolean, via?: string, in: Traffic, out: Traffic, filters_there?: string[], filters_here?: string[]}} Link
 * @typedef {{toward: string, with?: string[], selectivity: number, tension: number, storage: number, friction: number}} Force
 * @typedef {{subscription: string, home: string, site: string, part?: string, fixed?: boolean, replicated?: boolean, moving_to?: string,
 *   stored_bytes?: number, forces?: Force[]}} Detector
 * @typedef {{time: string, step: string, what: string, site: string}} Step
 * @typedef {{name: string, merged?: string, missing?: string[], links?: Link[], detectors?: Detector[], steps?: Step[]}} Site
 */

const SHOWN_FILTERS = 6;
const SHOWN_STEPS = 12;
const RESISTING = /** @type {const} */ (["tension", "storage", "friction"]);

/** @param {Visit} visit */
export function site(visit) {
  const page = h("div", { class: "site-page" });
  poll(visit.signal, async () => {
    /** @type {Site | null} */
    const s = await get("site", visit.signal);
    refill(page, s ? describe(s) : [heading("Site", ""), card("", empty("This server stands alone. It joins others with ", h("code", {}, "serve --site"), "."))]);
  });
  return page;
}

/** @param {Site} s */
function describe({ name, merged, missing, links, detectors, steps }) {
  const about = merged ? `Its log has the documents through ${format.moment(merged)} UTC. Rates are those of about the last minute.` : "";
  const linkColumns = ["Neighbour", "Way", "Rate#", "Documents#", "In all#", "Filters"];
  return [
    heading(`Site ${name}`, about, missing ? chip(`going on without ${missing.join(", ")}`, "bad") : chip("all sites in step", "good")),
    card("Links", links ? table(linkColumns, links.flatMap(linkRows)) : empty("No other site has joined yet.")),
    card(
      "Detectors",
      detectors ? table(["Subscription", "Runs at", "Stored#", "Forces"], detectors.map((d) => detectorRow(d, name))) : empty("This site has no subscriptions, and runs none for others."),
      h("span", { class: "legend" }, ["selectivity", ...RESISTING].map((force) => h("span", { class: force }, force))),
    ),
    steps && card("Latest steps", table(["Time", "Step", "Site", "What"], steps.slice(-SHOWN_STEPS).reverse().map(stepRow))),
  ];
}

/** @param {number} perSecond */
const flow = (perSecond) => `${format.bytes(perSecond)}/s`;

/** @param {Link} l */
function linkRows(l) {
  const state = [chip(l.upstream ? "upstream" : "downstream"), l.up ? chip("up", "good") : chip("down", "bad"), l.via && chip(`via ${l.via}`, "warn")];
  return [
    [[h("strong", {}, l.site), ...state], "in", ...trafficCells(l.in, l.filters_there)],
    ["", "out", ...trafficCells(l.out, l.filters_here)],
  ];
}

/**
 * @param {Traffic} traffic
 * @param {string[]} filters
 */
function trafficCells(traffic, filters = []) {
  const more = filters.length > SHOWN_FILTERS && h("span", { class: "quiet" }, "and more; see exmlqld site show");
  const list = [...filters.slice(0, SHOWN_FILTERS).map((text) => h("div", {}, h("code", {}, text))), more];
  return [flow(traffic.rate), format.number(traffic.documents), format.bytes(traffic.bytes), filters.length ? list : h("span", { class: "quiet" }, "none")];
}

/**
 * @param {Detector} d
 * @param {string} here
 */
function detectorRow(d, here) {
  const name = d.home === here ? h("strong", {}, link(d.subscription, "subscriptions", d.subscription)) : [h("strong", {}, d.subscription), chip(`of ${d.home}`)];
  const place = [h("strong", {}, d.replicated ? "every site" : d.site), d.fixed && chip("stays"), d.moving_to && chip(`moving to ${d.moving_to}`, "warn")];
  const remark = h("span", { class: "quiet" }, d.site === here ? "none" : `shown at ${d.site}`);
  return [d.part ? [name, chip(d.part)].flat() : name, place, d.forces || d.stored_bytes ? format.bytes(d.stored_bytes ?? 0) : "–", d.forces ? forcesOf(d.forces) : remark];
}

/** All of a detector's bars have one scale. @param {Force[]} forces */
function forcesOf(forces) {
  const scale = 100 / Math.max(1, ...forces.flatMap((f) => [f.selectivity, f.tension + f.storage + f.friction]));
  return h(
    "div",
    { class: "forces" },
    forces.map((f) => [
      h("span", {}, "toward ", h("strong", {}, f.toward), f.with && h("div", { class: "quiet" }, `with ${f.with.join(", ")}`)),
      bars(f, scale),
      h("span", { class: "quiet" }, h("div", {}, `selectivity ${flow(f.selectivity)}`), h("div", {}, RESISTING.map((name) => `${name} ${flow(f[name])}`).join(", "))),
    ]),
  );
}

/**
 * The pull, above what resists it. The detector moves when the upper bar is the longer.
 * @param {Force} force
 * @param {number} scale
 */
function bars(force, scale) {
  let x = 0;
  const resisting = RESISTING.map((name) => {
    const bar = svg("rect", { class: name, x, y: 11, width: force[name] * scale, height: 8 });
    x += force[name] * scale;
    return bar;
  });
  const tracks = [0, 11].map((y) => svg("rect", { y, width: 100, height: 8 }));
  const pull = svg("rect", { class: "selectivity", width: force.selectivity * scale, height: 8 });
  return svg("svg", { viewBox: "0 0 100 19", preserveAspectRatio: "none", "aria-hidden": "true" }, tracks, pull, resisting);
}

/** @param {Step} step */
const stepRow = (step) => [format.clock(step.time), chip(step.step), step.site, h("div", {}, h("code", {}, step.what))];
