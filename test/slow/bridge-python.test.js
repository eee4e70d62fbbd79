import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { withTelegram } from '../apps/serve/bridge/setup.js';
import { available, root } from '../support/needs.js';
import { bin, until } from '../support/postern.js';

const python = process.env.POSTERN_TEST_PYTHON;
const ready = available('the bridge from Python', 'POSTERN_TEST_PYTHON, a Python with the mcp package', python);

const REACH = {
  stdio: async () => [process.execPath, bin, 'mcp', 'serve'],
  async http(user) {
    const { stdout: token } = await user.run(['token', 'create', 'python', '--approve-over-http']);
    const { output } = user.start(['mcp', 'serve', '--http', '0']);
    return [await until(() => /http:\S+/.exec(output.stderr)?.[0]), token.trim()];
  },
};

test.runIf(ready).each(Object.keys(REACH))('the Python SDK uses every tool and a subscription on %s', async (way) => {
  const { telegram, user, store, chat, say, request } = await withTelegram();
  const room = telegram.dm(telegram.user('Ada'));
  const ada = await chat(room.chatId, 'Ada');
  await say(ada, 'hello');
  const id = await request(ada);
  const args = [join(root, 'test/fixtures/clients/bridge.py'), ...(await REACH[way](user))];
  const seen = JSON.parse((await promisify(execFile)(python, args, { env: user.env, cwd: user.work })).stdout);

  expect(seen.tools).toHaveLength(11);
  expect(seen.tools.filter((name) => !seen[name] || seen[name].error)).toEqual([]);
  expect(seen.events_wait.event).toMatchObject({ session_key: ada.sessionKey, content: 'from Python' });
  expect(seen.resource.messages.map(({ content }) => content)).toEqual(['hello', 'from Python']);
  expect(telegram.messages(room)).toMatchObject([{ text: 'from Python' }]);
  expect((await store.approvals.get(id)).status).toBe('denied');
});
