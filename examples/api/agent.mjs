// A Vercel AI agent whose tool asks Countersign first. After the setup in countersign.yaml and `npm ci --prefix examples`:
//   MODEL_URL=http://127.0.0.1:11434/v1 MODEL=qwen3 node examples/api/agent.mjs "Pay ACME 5000 euros."
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { generateText, stepCountIs, tool } from "ai";
import { z } from "zod";

const { COUNTERSIGN_URL = "http://127.0.0.1:8080", COUNTERSIGN_TOKEN, MODEL_URL, MODEL, MODEL_KEY } = process.env;
const prompt = process.argv[2];

async function api(path, body) {
  const headers = { Authorization: `Bearer ${COUNTERSIGN_TOKEN}`, "Content-Type": "application/json" };
  const response = await fetch(`${COUNTERSIGN_URL}/api/v1${path}`, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) });
  const reply = await response.json();
  if (!response.ok) throw new Error(reply.detail);
  return reply;
}

// gated runs a tool only once it is allowed or approved, with the arguments as the reviewer left them.
const gated = (name, run) => async (args) => {
  let call = await api("/calls", { agent: "billing", tool: name, arguments: args, context: prompt });
  while (call.decision === "pending") call = await api(`/calls/${call.id}?wait=60`);
  if (call.outcome !== "waiting") return call.result; // why it did not run
  call = await api(`/calls/${call.id}/claim`, { revision: call.revision });
  const result = await run(call.arguments); // if this throws, the outcome becomes unknown, for a person to settle
  await api(`/calls/${call.id}/outcome`, { outcome: "succeeded", result });
  return { decision: call.decision, arguments: call.arguments, result };
};

const send_wire = tool({
  description: "Pay a supplier by bank transfer, in euros.",
  inputSchema: z.object({ to: z.string(), amount: z.number() }),
  execute: gated("send_wire", async ({ to, amount }) => `Sent ${amount} EUR to ${to}.`), // your bank's client goes here
});
const model = createOpenAICompatible({ name: "model", baseURL: MODEL_URL, apiKey: MODEL_KEY })(MODEL);
console.log((await generateText({ model, prompt, tools: { send_wire }, stopWhen: stepCountIs(5) })).text);
