// A stand-in for your own system, so that the example configurations have something to call.
// It keeps everything in memory and prints each refund.
//
//   node examples/config/shop.mjs [PORT]
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

const orders = new Map([
  ["1001", { order: "1001", owner: "customer@example.com", item: "Desk lamp", paid: 150, refunded: 0 }],
  ["1002", { order: "1002", owner: "customer@example.com", item: "Sofa", paid: 5000, refunded: 0 }],
  ["1003", { order: "1003", owner: "other@example.com", item: "Armchair", paid: 900, refunded: 0 }],
]);
const refunds = new Map(); // by idempotency key

function ownOrder(req, number) {
  const order = orders.get(number);
  return order?.owner === req.headers["countersign-requester"] ? order : undefined;
}

async function refund(req) {
  const key = req.headers["idempotency-key"];
  const { order: number, amount } = await json(req);
  if (refunds.has(key)) return [200, refunds.get(key)];
  const order = ownOrder(req, number);
  if (!order) return [404, { error: "No such order." }];
  if (!(amount > 0 && amount <= order.paid - order.refunded)) return [422, { error: "That is more than is left to refund." }];
  order.refunded += amount;
  refunds.set(key, { order: number, refunded: amount });
  console.log(`refunded ${amount} on order ${number}`);
  return [201, refunds.get(key)];
}

async function route(req) {
  const [, resource, number] = req.url.split("?")[0].split("/");
  if (req.method === "POST" && resource === "refunds") return refund(req);
  const order = resource === "facts" ? orders.get(number) : resource === "orders" && ownOrder(req, number);
  return order ? [200, order] : [404, { error: "No such order." }];
}

const server = createServer(async (req, res) => {
  const [status, body] = await route(req).catch(() => [400, { error: "The body is not a JSON object." }]);
  res.writeHead(status, { "Content-Type": "application/json" }).end(JSON.stringify(body));
});
server.listen(Number(process.argv[2] ?? 9000), "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port}`));
