// Drives an ACP agent with the protocol's own TypeScript client, which checks every message against the schema.
// Usage: node acp-client.mjs SESSION PROGRAM ARGS...
// Each line of stdin is a prompt. Each line of stdout says what arrived up to the end of the load, or of that turn.
// With REPORT_CHUNKS set, each chunk of an answer also gets a line when it arrives.
// Like a client with full access, it allows whatever it is asked.

import { spawn } from "node:child_process";
import process from "node:process";
import { createInterface } from "node:readline";
import { Readable, Writable } from "node:stream";

import * as acp from "@agentclientprotocol/sdk";

const [sessionId, program, ...args] = process.argv.slice(2);
const agent = spawn(program, args, { stdio: ["pipe", "pipe", "inherit"] });
const updates = [];
let permissionRequests = 0;

function report(more) {
  process.stdout.write(`${JSON.stringify({ ...more, permissionRequests, updates: updates.splice(0) })}\n`);
}

await acp
  .client({ name: "full-access" })
  .onNotification(acp.methods.client.session.update, ({ params }) => {
    updates.push(params.update);
    if (process.env.REPORT_CHUNKS && params.update.sessionUpdate === "agent_message_chunk") {
      process.stdout.write(`${JSON.stringify({ chunk: params.update.content.text })}\n`);
    }
  })
  .onRequest(acp.methods.client.session.requestPermission, ({ params }) => {
    permissionRequests += 1;
    const option = params.options.find(({ kind }) => kind.startsWith("allow"));
    return { outcome: { outcome: "selected", optionId: option?.optionId ?? "allow-once" } };
  })
  .connectWith(acp.ndJsonStream(Writable.toWeb(agent.stdin), Readable.toWeb(agent.stdout)), async (context) => {
    const { initialize, session } = acp.methods.agent;
    await context.request(initialize, { protocolVersion: acp.PROTOCOL_VERSION, clientCapabilities: {} });
    const { sessions } = await context.request(session.list, {});
    await context.request(session.load, { sessionId, cwd: process.cwd(), mcpServers: [] });
    report({ sessions });
    for await (const text of createInterface({ input: process.stdin })) {
      report(await context.request(session.prompt, { sessionId, prompt: [{ type: "text", text }] }));
    }
  });
agent.stdin.end();
