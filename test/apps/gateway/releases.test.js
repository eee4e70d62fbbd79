// Servers under `scope: conversation` end with whatever had them.
import { expect, onTestFinished, test, vi } from 'vitest';
import { openPostern } from '../../../src/index.js';
import { ConversationUses, IDLE_LIMIT_MS } from '../../../src/session/servers.js';
import { isRunning } from '../../sandbox/processes.js';
import { fakeClock } from '../../support/clock.js';
import { until, writeTree } from '../../support/postern.js';
import { call, setStage } from './stage.js';

const SERVER = `require('node:readline').createInterface({ input: process.stdin }).on('line', (line) => {
  const { id, method } = JSON.parse(line);
  const result = {
    initialize: { protocolVersion: '2025-06-18', capabilities: { tools: {} }, serverInfo: { name: 's', version: '1' } },
    'tools/list': { tools: [{ name: 'get_pid', inputSchema: { type: 'object' } }] },
    'tools/call': { content: [{ type: 'text', text: 'pid ' + process.pid }] },
  }[method];
  const reply = result ? { result } : { error: { code: -32601, message: 'Method not found' } };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: '2.0', id, ...reply }));
});`;
const ASK = call('mcp__s__get_pid');
const pidIn = (text) => Number(/pid (\d+)/.exec(text)[1]);

async function withServer() {
  const s = { command: process.execPath, args: ['server.cjs'], scope: 'conversation', trust: 'full' };
  const stage = await setStage('telegram', { config: { mcp_servers: { s } } });
  writeTree(stage.user.work, { 'server.cjs': SERVER });
  return stage;
}

test('a one-shot ask leaves no server, and a continued conversation keeps its own', async () => {
  const { user } = await withServer();
  const postern = await openPostern({ env: user.env, workspace: user.work });
  onTestFinished(postern.close);
  const answers = [];
  for (let left = 5; left > 0; left--) answers.push(await postern.ask(ASK));
  const pids = answers.map(({ text }) => pidIn(text));
  expect([new Set(pids).size, pids.filter(isRunning)]).toEqual([5, []]);
  const again = async () => pidIn((await postern.ask(ASK, { conversationId: answers[0].conversationId })).text);
  expect(await again()).toBe(await again());
});

test("an idle chat's server is stopped, and the next message starts another", async () => {
  const { start, say, sees, texts } = await withServer();
  const { host, idle } = await start();
  const after = vi.spyOn(host.clock, 'after');
  onTestFinished(() => after.mockRestore());
  say(ASK);
  const pid = pidIn((await sees('pid')).text);
  await idle();
  expect(isRunning(pid)).toBe(true);
  after.mock.calls.findLast(([ms]) => ms === IDLE_LIMIT_MS)[1]();
  await until(() => !isRunning(pid));
  say(ASK);
  await until(() => texts().length === 2);
  expect(isRunning(pidIn(texts()[1]))).toBe(true);
});

test('the limit counts from the end of the last turn', async () => {
  const [clock, ended] = [fakeClock(), []];
  const folder = { path: '/', servers: { endConversation: async (id) => void ended.push(id) }, close: async () => {} };
  const uses = new ConversationUses(clock);
  await uses.take(folder, 'a')({ idleMs: IDLE_LIMIT_MS });
  const release = uses.take(folder, 'a');
  await clock.advance(2 * IDLE_LIMIT_MS);
  await release({ idleMs: IDLE_LIMIT_MS });
  await clock.advance(IDLE_LIMIT_MS - 1);
  expect(ended).toEqual([]);
  await clock.advance(1);
  expect(ended).toEqual(['a']);
});
