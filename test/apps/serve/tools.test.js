import { expect, test } from 'vitest';
import { contextsOf } from '../../../src/apps/serve/context.js';
import { permissionsOf } from '../../../src/apps/serve/scope.js';
import { createToolServer } from '../../../src/apps/serve/tools.js';
import { PNG } from '../../fixtures/web/site.js';
import { writeTree } from '../../support/postern.js';
import { INJECTION, openStage } from '../../tools/stage.js';
import { scope, textOf } from './stage.js';

const exchange = { signal: new AbortController().signal, capabilities: {}, log() {}, progress() {} };

function visit(host, token) {
  const principal = { id: 'client:laptop', role: 'client', scope: { toolsets: [] } };
  const client = {
    principal,
    may: permissionsOf(scope(), token && scope(token), false),
    conversationId: `${Math.random()}`,
  };
  const { tools } = createToolServer(host, ['memory', 'session_search', 'todo']).open(client);
  return { client, call: (name, args = {}) => tools.call(name, args, exchange) };
}

test("a client searches the owner's conversations and keeps its own todos, unless its token is limited", async () => {
  const { host, say, call } = await openStage();
  await say('about the harbour');
  expect(textOf(await visit(host).call('session_search', { query: 'harbour' }))).toContain('about the harbour');
  await visit(host).call('todo', { todos: [{ content: 'moor' }] });
  expect(textOf(await visit(host).call('todo'))).toContain('moor');
  for (const token of [{ conversations: ['slack:*'] }, { servers: ['git'] }])
    for (const name of ['memory', 'kanban_list']) expect(await visit(host, token).call(name)).toBeUndefined();
  expect((await call('todo')).todos).toEqual([]);
});

test("an injection in a lent tool's result marks the same client's hub calls too", async () => {
  const { host } = await openStage();
  const { client, call } = visit(host);
  const hubContext = contextsOf(host, client);
  expect(hubContext(exchange, {}).turn.origins.suspicious).toBe(false);
  await call('kanban_create', { title: INJECTION });
  expect(hubContext(exchange, {}).turn.origins.suspicious).toBe(true);
});

test("a token has no tool open the owner's images, but for those that the tools saved", async () => {
  const { host } = await openStage();
  writeTree(host.workspace, { 'own.png': PNG });
  writeTree(host.home.root, { 'media/made.png': PNG });
  const look = async (token, image_url) =>
    textOf(await visit(host, token).call('vision_analyze', { image_url, question: 'What is it?' }));
  const [own, media] = [`${host.workspace}/own.png`, `${host.home.root}/media`];
  for (const path of ['own.png', own, `file://${own}`, `${media}/../../work/own.png`])
    expect(await look({}, path)).toContain('cannot name');
  expect(await look({}, `${media}/made.png`)).toContain('analysis');
  expect(await look(undefined, own)).toContain('analysis');
});
