import { onTestFinished } from 'vitest';
import { createBridge } from '../../../../src/apps/serve/bridge/index.js';
import { permissionsOf } from '../../../../src/apps/serve/scope.js';
import { openHost } from '../../../../src/host.js';
import { newId } from '../../../../src/lib/ids.js';
import { chatOf } from '../../../../src/messaging/chats.js';
import { startPlatform } from '../../../fixtures/platforms/index.js';
import { newUser } from '../../../support/postern.js';

export const SECRET = 'correct-horse-battery-staple-91';
const NO_FLAGS = { readOnly: false, noApprovals: false, allowAlways: false, approveOverHttp: false };

export async function withTelegram() {
  const telegram = await startPlatform('telegram', { rateLimits: false });
  onTestFinished(() => telegram.close());
  return { telegram, ...(await newWorld(telegram.env)) };
}

/** A host with no model and no gateway, ways to fill its store, and `connect` for a client of its bridge. */
export async function newWorld(env = {}, config = {}) {
  const user = newUser(config, { SERVICE_API_KEY: SECRET, ...env });
  const host = await openHost({ env: user.env, workspace: user.work, notify() {} });
  const gone = new AbortController();
  onTestFinished(() => {
    gone.abort();
    return host.close();
  });
  const { store } = host;
  const post = (chat, message, principal = `${chat.platform}:${chat.userId}`) =>
    store.conversations.post({ id: chat.conversationId, principal, workspace: user.work, title: '' }, message);
  return {
    user,
    host,
    store,
    post,
    async chat(chatId, name, { platform = 'telegram', type = 'dm', from = { id: chatId, name } } = {}) {
      await store.directory.add(platform, [{ chatId, name, type }]);
      return store.chats.touch(chatOf(platform, { chatId, name, type }, { from, isOwner: true }));
    },
    say: (chat, text, principal) => post(chat, { role: 'user', content: [{ type: 'text', text }] }, principal),
    reply: (chat, text) => post(chat, { role: 'assistant', parts: [{ type: 'text', text }] }),
    async request(chat, { what = 'rm -rf build', scopes = ['once', 'always'], ...asker } = {}) {
      const findings = [{ rule: 'recursive-delete', reason: 'It deletes a folder', level: 'ask' }];
      const choices = scopes.map((scope) => ({ scope, stores: '' }));
      const request = { id: newId(), tool: 'terminal', what, findings, choices };
      const conversationId = chat?.conversationId ?? newId();
      await store.approvals.open(request, { principal: 'owner', conversationId, expiresAt: null, ...asker });
      return request.id;
    },
    connect: (options) => connect(host, gone.signal, options),
  };
}

function connect(host, gone, { token, isChild = false, channel = false, attachFrom = [], ...flags } = {}) {
  const heard = [];
  const notifier = {
    listChanged: (kind) => heard.push({ listChanged: kind }),
    resourceUpdated: (uri) => heard.push({ updated: uri }),
    notify: (method, params) => heard.push({ method, params }),
  };
  const may = permissionsOf({ ...NO_FLAGS, ...flags }, token && { ...NO_FLAGS, ...token }, isChild);
  const principal = { id: 'client:test', role: 'client', scope: {} };
  const service = createBridge(host, { channel, attachFrom });
  const handlers = service.open({ principal, may, conversationId: newId(), gone }, notifier);
  const raw = (name, args = {}, signal = gone) => handlers.tools.call(name, args, { signal });
  return {
    ...handlers,
    service,
    heard,
    raw,
    call: async (...request) => JSON.parse((await raw(...request)).content[0].text),
    names: async () => (await handlers.tools.list()).map(({ name }) => name),
  };
}
