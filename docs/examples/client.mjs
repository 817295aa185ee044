// Lists conversations and reads the most urgent one, by any of the three routes. See docs/t3code.md.
//
//   node client.mjs files    T3CODE_ORIGIN PUBLISHED_FOLDER
//   node client.mjs terminal T3CODE_ORIGIN DIRECTORY [RPC_COMMAND]
//   node client.mjs http     SPYGLASS_ORIGIN
//
// The bearer comes from the variable TOKEN. Node 20 needs --experimental-websocket for the first two.

import { randomUUID } from 'node:crypto';

/** @typedef {{ id: string, status: string, provider: string, title: string | null, file?: string }} Conversation */
/** @typedef {{ kind: string, role: string, text: string }} Entry */
/** @typedef {{ list(): Promise<Conversation[]>, read(row: Conversation): Promise<string>, close?(): Promise<void> }} Route */

const headers = { authorization: `Bearer ${process.env.TOKEN}` };

/** @param {string} url @param {string} [method] @returns {Promise<any>} */
async function fetchJson(url, method = 'GET') {
  const response = await fetch(url, { method, headers });
  if (!response.ok) throw new Error(`${response.status} ${await response.text()}`);
  return response.json();
}

/** @param {{ entries: Entry[], gaps: { kind: string }[] }} page */
function transcriptText({ entries, gaps }) {
  const lines = entries.map((entry) => `${entry.kind === 'message' ? entry.role : entry.kind}: ${entry.text}`);
  return [...gaps.map((gap) => `gap: ${gap.kind}`), ...lines].join('\n');
}

/** Requests that wait for their replies, by id. */
class Pending {
  /** @type {Map<string, { resolve(value: any): void, reject(error: Error): void }>} */
  #waiting = new Map();

  /** @param {string} id @returns {Promise<any>} */
  expect(id) {
    return new Promise((resolve, reject) => this.#waiting.set(id, { resolve, reject }));
  }

  /** @param {string} id @param {unknown} result @param {unknown} error */
  settle(id, result, error) {
    if (error) this.#waiting.get(id)?.reject(new Error(JSON.stringify(error)));
    else this.#waiting.get(id)?.resolve(result);
    this.#waiting.delete(id);
  }

  /** @param {string} why */
  failAll(why) {
    for (const id of this.#waiting.keys()) this.settle(id, null, why);
  }
}

/**
 * t3code's own authenticated connection. A t3code build has this already.
 * @param {string} origin
 * @param {(event: any) => void} [onEvent] Gets what streams send, and `closed` when the connection ends.
 */
async function connect(origin, onEvent = () => {}) {
  const { ticket } = await fetchJson(`${origin}/api/auth/websocket-ticket`, 'POST');
  const query = new URLSearchParams({ wsTicket: ticket });
  // From 0.1 on, t3code refuses a client that does not name its protocol.
  const { orchestrationProtocolVersion } = await fetchJson(`${origin}/.well-known/t3/environment`);
  if (orchestrationProtocolVersion) query.set('orchestrationProtocol', String(orchestrationProtocolVersion));
  const socket = new WebSocket(`${origin.replace(/^http/, 'ws')}/ws?${query}`);
  const pending = new Pending();
  let lastId = 0;
  socket.onopen = () => pending.settle('open', null, null);
  socket.onclose = socket.onerror = () => {
    pending.failAll('the connection to t3code closed');
    onEvent({ type: 'closed' });
  };
  socket.onmessage = ({ data }) => {
    const { _tag, requestId, values, exit } = JSON.parse(data);
    if (_tag === 'Exit') pending.settle(requestId, exit.value, exit.cause);
    if (_tag !== 'Chunk') return;
    values.forEach(onEvent);
    // The next chunk comes only after this.
    socket.send(JSON.stringify({ _tag: 'Ack', requestId }));
  };
  await pending.expect('open');
  return {
    /** @param {string} tag @param {object} payload */
    call(tag, payload) {
      const id = String(++lastId);
      socket.send(JSON.stringify({ _tag: 'Request', id, tag, payload, headers: [] }));
      return pending.expect(id);
    },
    close: async () => socket.close(),
  };
}

/** Needs `filesystem:read`, or before 0.1 `orchestration:read`. @param {string} origin @param {string} cwd @returns {Promise<Route>} */
async function files(origin, cwd) {
  const t3code = await connect(origin);
  /** @param {string | undefined} relativePath */
  const read = async (relativePath) => (await t3code.call('projects.readFile', { cwd, relativePath })).contents;
  return {
    async list() {
      /** @type {{ stale_after: string, conversations: Conversation[] }} */
      const index = JSON.parse(await read('index.json'));
      // A file cannot notice that its writer has gone, so its reader must.
      const isStale = Date.now() > Date.parse(index.stale_after);
      const open = index.conversations.filter((row) => row.status !== 'ended');
      return open.map((row) => (isStale ? { ...row, status: 'unknown' } : row));
    },
    read: (row) => read(row.file),
    close: t3code.close,
  };
}

/** Needs the scope `terminal:operate`. @param {string} origin @param {string} cwd @returns {Promise<Route>} */
async function terminal(origin, cwd, command = 'herdr-spyglass rpc') {
  const pending = new Pending();
  let unfinished = '';
  const t3code = await connect(origin, (event) => {
    if (event.type === 'exited' || event.type === 'closed') pending.failAll(`\`${command}\` ended`);
    if (event.type !== 'output') return;
    const lines = (unfinished + event.data).split('\n');
    unfinished = lines.pop() ?? '';
    for (const line of lines) {
      try {
        const reply = JSON.parse(line.slice(line.indexOf('{"')));
        if ('result' in reply || 'error' in reply) pending.settle(reply.id, reply.result, reply.error);
      } catch {
        // The shell's prompt, or its echo of the command.
      }
    }
  });
  const where = { threadId: `spyglass-${randomUUID()}`, terminalId: 'rpc' };
  /** @param {string} line */
  const type = (line) => t3code.call('terminal.write', { ...where, data: `${line}\r` });
  /** @param {string} method @param {object} params */
  async function call(method, params, padding = 0) {
    const id = randomUUID();
    const [reply] = await Promise.all([pending.expect(id), type(' '.repeat(padding) + JSON.stringify({ id, method, params }))]);
    return reply;
  }
  async function close() {
    // t3code keeps a terminal's output on disk, and this one's holds transcripts.
    await t3code.call('terminal.close', { ...where, deleteHistory: true });
    await t3code.close();
  }

  await t3code.call('terminal.open', { ...where, cwd });
  t3code.call('terminal.attach', where).catch(() => {});
  await type(`${command}; exit`);
  // Until `rpc` has answered once, the terminal may still echo, and cut lines at 4 KiB.
  await call('environment.get', {}).catch((error) => close().then(() => Promise.reject(error)));
  return {
    // The padding only shows that a long line gets through.
    list: async () => (await call('conversation.list', {}, 8192)).conversations,
    read: async (row) => transcriptText(await call('transcript.read', { target: row.id })),
    close,
  };
}

/** Takes our token, or t3code's if it may read the folder. @param {string} origin @returns {Promise<Route>} */
async function http(origin) {
  return {
    list: async () => (await fetchJson(`${origin}/v1/conversations`)).conversations,
    read: async (row) => transcriptText(await fetchJson(`${origin}/v1/conversations/${row.id}/transcript`)),
  };
}

/** Agents' text may hold escape sequences. @param {string} text */
const print = (text) => console.log(text.replace(/[^\P{Cc}\n\t]/gu, '\ufffd'));

const [name, origin, directory, command] = process.argv.slice(2);
try {
  const open = new Map(Object.entries({ files, terminal, http })).get(name);
  if (!open || !origin || !process.env.TOKEN || (open !== http && !directory)) {
    throw new Error('usage: TOKEN=… node client.mjs files|terminal|http ORIGIN [DIRECTORY [RPC_COMMAND]]');
  }
  const route = await open(origin, directory, command);
  try {
    const rows = await route.list();
    rows.forEach((row) => print(`${row.id.slice(0, 8)} ${row.status} ${row.provider} ${row.title ?? ''}`));
    if (rows.length > 0) print(`\n${await route.read(rows[0])}`);
  } finally {
    await route.close?.();
  }
} catch (error) {
  console.error(String(error));
  process.exit(1);
}
