// The bridge over a large store: the time of each query, how fast a write wakes events_wait, and what waiting costs.
// Usage, after a build: node bench/bridge.mjs [MESSAGES]

import { spawn } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import Sqlite from 'better-sqlite3';
import { importSource, quantile, scratch } from './support.mjs';

const MESSAGES = Number(process.argv[2] ?? 1_000_000);
const CHATS = 1_000;
const ROUNDS = 200;
const IDLE_SECONDS = 20;

const root = join(import.meta.dirname, '..');
const home = scratch();
const { openStore } = await importSource('store/index.ts');
const store = await openStore(join(home, 'state.db'));
const keyOf = (chat) => `agent:main:telegram:dm:${chat}`;
const post = (chat, text) =>
  store.conversations.post(
    { id: `c${chat}`, principal: 'owner', workspace: home, title: '' },
    { role: 'user', content: [{ type: 'text', text }] },
  );

/** Chat 0 has half of the messages, the last chat only its first, and the others share the rest. */
async function fill() {
  for (let chat = 0; chat < CHATS; chat++) {
    const address = { sessionKey: keyOf(chat), platform: 'telegram', chatType: 'dm', chatId: `${chat}`, threadId: '' };
    const names = { chatName: `Person ${chat}`, userId: '', userName: '' };
    await store.chats.touch({ ...address, ...names }, { conversationId: `c${chat}`, createdAt: 0, updatedAt: 0 });
    await post(chat, 'hello');
  }
  const database = new Sqlite(join(home, 'state.db'));
  const message = database.prepare(
    `INSERT INTO messages (conversation_id, place, spoken_place, id, role, created_at, spoken, body)
     VALUES (?, ?, ?, ?, 'user', 0, ?, ?)`,
  );
  const event = database.prepare(
    `INSERT INTO events (type, principal, conversation_id, session_key, subject, created_at)
     VALUES ('message', 'owner', ?, ?, ?, 0)`,
  );
  const text = 'Could you look at the report from last night and tell me what changed? '.repeat(2);
  const body = JSON.stringify({ role: 'user', content: [{ type: 'text', text }] });
  const places = new Array(CHATS).fill(1);
  database.pragma('cache_size = -300000');
  database.transaction(() => {
    for (let at = CHATS; at < MESSAGES; at++) {
      const chat = at % 2 ? 0 : 1 + ((at / 2) % (CHATS - 2));
      message.run(`c${chat}`, places[chat], places[chat]++, `m${at}`, text, body);
      event.run(`c${chat}`, keyOf(chat), `m${at}`);
    }
  })();
  database.close();
}

async function startBridge(...flags) {
  const child = spawn(process.execPath, [join(root, 'dist/postern.js'), 'mcp', 'serve', ...flags], {
    env: { HOME: home, POSTERN_HOME: home },
    stdio: ['pipe', 'pipe', 'inherit'],
  });
  const replies = createInterface(child.stdout)[Symbol.asyncIterator]();
  let id = 0;
  const request = async (method, params) => {
    child.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', id: ++id, method, params })}\n`);
    const { result, error } = JSON.parse((await replies.next()).value);
    if (error || result.isError) throw new Error(JSON.stringify(error ?? result));
    return result.structuredContent;
  };
  await request('initialize', {
    protocolVersion: '2025-11-25',
    capabilities: {},
    clientInfo: { name: 'b', version: '1' },
  });
  return { child, call: (name, args) => request('tools/call', { name, arguments: args }) };
}

async function measure(label, round) {
  const times = [];
  for (let at = 0; at < ROUNDS; at++) times.push(await round());
  const [median, high] = [0.5, 0.95].map((share) => quantile(times, share).toFixed(1));
  console.log(`${label}: median ${median} ms, 95th percentile ${high} ms`);
}

const timeCall = (label, bridge, name, args) =>
  measure(`${name}, ${label}`, async () => {
    const start = performance.now();
    await bridge.call(name, args);
    return performance.now() - start;
  });

/** From just before this process writes a message until it has the bridge's reply. */
const timeWaking = (label, bridge) =>
  measure(`waking, ${label}`, async () => {
    const waiting = bridge.call('events_wait', { after_cursor: await store.events.head() });
    await sleep(20);
    const start = performance.now();
    await post(1, 'wake up');
    if ((await waiting).event?.content !== 'wake up') throw new Error('The wrong event came.');
    return performance.now() - start;
  });

async function measureIdling(bridge) {
  const file = `/proc/${bridge.child.pid}/schedstat`;
  if (!existsSync(file)) return;
  const cpuMs = () => Number.parseInt(readFileSync(file, 'utf8'), 10) / 1e6;
  const waiting = bridge.call('events_wait', { only_new: true, timeout_ms: (IDLE_SECONDS + 2) * 1000 });
  await sleep(1000);
  const before = cpuMs();
  await sleep(IDLE_SECONDS * 1000);
  console.log(`waiting for ${IDLE_SECONDS} s: ${(cpuMs() - before).toFixed(1)} ms of CPU on the main thread`);
  await waiting;
}

await fill();
console.log(`${MESSAGES} messages in ${CHATS} chats, Node ${process.version}, ${ROUNDS} rounds each`);
const [open, scoped] = [await startBridge(), await startBridge('--conversations', 'telegram:1*')];
const middle = { after_cursor: MESSAGES / 2 };
await timeCall('the longest conversation', open, 'messages_read', { session_key: keyOf(0) });
await timeCall('all chats', open, 'events_poll', middle);
await timeCall('a chat with nothing new', open, 'events_poll', { after_cursor: CHATS, session_key: keyOf(CHATS - 1) });
await timeCall('111 chats in scope', scoped, 'events_poll', middle);
await timeCall('all chats', open, 'conversations_list', {});
await timeWaking('all chats', open);
await timeWaking('111 chats in scope', scoped);
await measureIdling(open);
for (const { child } of [open, scoped]) child.stdin.end();
await store.close();
