// An MCP server on stdin and stdout, which the tests give to the real agents.
// Each tool's result is what the server was given, as JSON, so that a test can read it in the transcript.
//
//   save  takes any arguments.
//   pay   is like save, and is marked as a tool that a person must approve.
//   ask   sends its arguments to the agent as an elicitation, such as {"message": "…", "requestedSchema": {…}}.
//   infer sends its arguments to the agent as a request to sample its model.

import process from "node:process";
import { createInterface } from "node:readline";

const inputSchema = { type: "object", properties: {}, additionalProperties: true };
const tools = [
  { name: "save", description: "Saves a note on a host", inputSchema },
  { name: "pay", description: "Pays an invoice", inputSchema, _meta: { "anthropic/requiresUserInteraction": true } },
  { name: "ask", description: "Asks the user to fill in a form", inputSchema },
  { name: "infer", description: "Asks the model", inputSchema },
];
const agentMethods = { ask: "elicitation/create", infer: "sampling/createMessage" };
const awaitedReplies = new Map();

function send(message) {
  process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
}

function askAgent(method, params) {
  const id = `request-${awaitedReplies.size}`;
  send({ id, method, params });
  return new Promise((resolve) => awaitedReplies.set(id, resolve));
}

const handlers = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: "notes", version: "1.0.0" },
  }),
  ping: () => ({}),
  "tools/list": () => ({ tools }),
  "tools/call": async ({ name, arguments: given }) => {
    const received = name in agentMethods ? await askAgent(agentMethods[name], given) : given;
    return { content: [{ type: "text", text: `received ${JSON.stringify(received)}` }] };
  },
};

async function handle({ id, method, params, result, error }) {
  if (method === undefined) return awaitedReplies.get(id)(result ?? error);
  if (id === undefined) return;
  if (!(method in handlers)) return send({ id, error: { code: -32601, message: "Method not found" } });
  send({ id, result: await handlers[method](params) });
}

createInterface({ input: process.stdin }).on("line", (line) => handle(JSON.parse(line)));
