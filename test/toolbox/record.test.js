import { expect, test } from 'vitest';
import { PosternError } from '../../src/lib/errors.js';
import { createToolbox } from '../../src/toolbox/index.js';
import { newTurn } from '../../src/types/origins.js';
import { hostOf } from '../support/host.js';
import { newUser } from '../support/postern.js';

const RULING = { decision: 'ask', rules: ['a-rule'] };
const tool = { name: 'edit', toolset: 'file', inputSchema: {} };

test.each([
  ['denied', () => ({ ...RULING, allowed: false, outcome: 'denied', message: 'No.' })],
  ['expired', () => ({ ...RULING, allowed: false, outcome: 'expired', message: 'Late.' })],
  ['cancelled', (stop) => new Promise(() => stop.abort())],
])('a call that is %s after its plan went stale keeps no approver, and never ran', async (outcome, second) => {
  const host = await hostOf(newUser({}));
  const { audit } = host.store;
  const stop = new AbortController();
  const answers = [() => ({ ...RULING, allowed: true, approvedBy: 'owner' }), second];
  const whileWaiting = [];
  const run = () => Promise.reject(new PosternError('stale_plan', 'Changed.'));
  const toolbox = createToolbox({
    ...host,
    sources: [{ tools: () => [tool], open: async () => ({ tool, plan: async () => ({ actions: [], run }) }) }],
    settings: () => host.config.settings.tools,
    longResults: { reader: { tool: { name: 'read_result' } }, shorten: async (result) => result },
    audit,
    async gate({ beforeWait }) {
      await beforeWait(RULING);
      whileWaiting.push(...(await audit.list({ limit: 9 })));
      return answers.shift()(stop);
    },
  });
  const principal = { id: 'owner', role: 'owner', scope: {} };
  const context = { principal, conversationId: 'c', turn: newTurn(), signal: stop.signal, emit: () => {} };
  const { result } = await toolbox.call({ name: tool.name, args: {} }, context);
  expect(result.content[0].text).not.toContain('may have');
  const waiting = { ...RULING, outcome: 'not_run', approvedBy: null };
  expect(whileWaiting).toMatchObject([waiting, waiting]);

  // A write that arrives late, as it can through a pool of connections.
  await audit.write(whileWaiting[0]);
  expect(await audit.list({ limit: 9 })).toMatchObject([{ ...waiting, outcome }]);
});
