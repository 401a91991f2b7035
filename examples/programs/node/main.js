// Adds a subscription to the server at NATS_URL, publishes two documents and prints the result, with plain NATS.
// @ts-check
import { connect } from "@nats-io/transport-node";

const paid = "WHERE <order id=$id/> #O, <payment order=$id/> #P, #O ; #P WITHIN 1h CONSTRUCT <paid id=$id/>";
const nats = await connect({ servers: process.env.NATS_URL ?? "127.0.0.1:4222" });

/**
 * Sends a command or a document, and returns once the server has stored it.
 * @param {string} subject
 * @param {string} body
 * @returns {Promise<void>}
 */
async function send(subject, body) {
  const reply = await nats.request(subject, body, { timeout: 60_000 });
  const { error } = /** @type {{error?: unknown}} */ (reply.json());
  if (error) {
    throw new Error(`${subject}: ${JSON.stringify(error)}`);
  }
}

await send("exmlql.api.sub.put.paid", paid);
const results = nats.subscribe("exmlql.out.paid", { max: 1, timeout: 60_000 });
await send("xml.shop", '<order id="42"/>');
await send("xml.shop", '<payment order="42"/>');
for await (const result of results) {
  console.log(result.subject, result.string());
}
await nats.close();
