import { get, poll } from "../api.js";
import { h, refill } from "../dom.js";
import * as format from "../format.js";
import { card, chip, empty, heading, table } from "../parts.js";

/** @import { Visit } from "../types.js" */

/**
 * @typedef {{role: string, name: string, kind: string, node?: string, state: string, position?: string, lag: number,
 *   moved: number, set_aside: number, last_error?: string, last_error_time?: string}} Connector
 */

const COLUMNS = ["Name", "Kind", "State", "Position", "Lag#", "Moved#", "Set aside#", "Last error"];
const FILES_LEFT = "A file that a source sets aside stays in its folder until it is mended, and is not in the Set aside view. The server's log output names each.";

/** @param {Visit} visit */
export function connectors({ signal }) {
  const place = h("div");
  poll(signal, async () => {
    /** @type {{connectors: Connector[]}} */
    const { connectors } = await get("connectors", signal);
    const none = empty("This server has no connectors. They are named in the file of ", h("code", {}, "serve --connectors"), ".");
    const hasFilesLeft = connectors.some((c) => c.kind === "folder" && c.role === "source" && c.set_aside > 0);
    const remark = hasFilesLeft && h("p", { class: "remark" }, FILES_LEFT);
    refill(place, card("", connectors.length > 0 ? [remark, table(COLUMNS, connectors.map(row))] : none));
  });
  return [heading("Connectors", "Sources bring documents in, tables follow a database, and sinks take results out."), place];
}

/** @param {Connector} c */
const row = (c) => [
  h("strong", {}, c.name),
  `${c.kind} ${c.role}`,
  [chip(c.state, c.state === "running" ? "good" : c.state === "retrying" ? "bad" : "warn"), c.node && ` on ${c.node}`],
  format.cut(c.position ?? "", 80),
  format.number(c.lag),
  format.number(c.moved),
  format.number(c.set_aside),
  c.last_error_time && `${format.moment(c.last_error_time.replace(/\.\d+/, ""))} ${c.last_error}`,
];
