import { expect, test } from 'vitest';
import { readFromServer } from '../../../src/apps/cli/chat/session.js';
import { stdioServer } from '../../fixtures/servers/index.js';
import { hostOf } from '../../support/host.js';
import { newUser } from '../../support/postern.js';

test("a resource that is attached in the chat comes over the conversation's own connection, and is on its record", async () => {
  const server = stdioServer({ resources: [{ uri: 'note://1', name: 'note' }] });
  const host = await hostOf(newUser({ mcp_servers: { fx: { ...server.entry, scope: 'conversation' } } }));
  const conversation = host.conversation(host.owner());
  const { signal } = new AbortController();
  const context = { ...host.ownerContext({ signal }), conversationId: conversation.id };
  const echo = () => host.toolbox.call({ name: 'mcp__fx__echo', args: {} }, context);

  await echo();
  await readFromServer(
    { host, conversation },
    { server: 'fx', tool: 'resources/read', args: { uri: 'note://1' } },
    signal,
  );
  await echo();
  expect(server.events('initialize')).toHaveLength(1);
  expect(await host.store.audit.list({ conversationId: conversation.id, limit: 9 })).toHaveLength(3);
});
