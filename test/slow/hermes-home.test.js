import { execFileSync, spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { openStore } from '../../src/store/index.js';
import { done, scriptedUser } from '../support/chat.js';
import { available, root } from '../support/needs.js';
import { fingerprint } from '../support/tree.js';

const python = process.env.POSTERN_TEST_HERMES_PYTHON;
available('a real Hermes home', 'POSTERN_TEST_HERMES_PYTHON, with hermes-agent[mcp] and python-telegram-bot', python);

test.skipIf(!python)(
  "a home written by Hermes' own code is brought whole, once, and reads the same through both bridges",
  { timeout: 300_000 },
  async () => {
    const user = await scriptedUser([done]);
    const hermes = join(user.userHome, '.hermes');
    const script = join(root, 'test/fixtures/hermes/make_home.py');
    execFileSync('unshare', ['-rn', python, '-B', script], {
      env: { ...user.env, HERMES_HOME: hermes },
      cwd: user.work,
    });
    const before = fingerprint(hermes);
    const bring = () => user.run(['mcp', 'import', '--from', 'hermes', '--yes']);
    expect(await bring()).toMatchObject({ code: 0, stdout: expect.stringContaining('"watchdog" is not brought') });
    expect((await bring()).stdout).toContain('Nothing was changed.');
    expect(fingerprint(hermes)).toEqual(before);
    const asItIs = await user.run(['--config', join(hermes, 'config.yaml'), 'cron', 'list']);
    expect([asItIs.code, asItIs.stderr.includes('config.yaml')]).toEqual([0, false]);
    expect(readFileSync(join(user.home, '.env'), 'utf8')).toContain('TELEGRAM_ALLOWED_USERS');

    const fixtures = join(root, 'test/fixtures/hermes');
    const example = [join(root, 'examples/compare-hermes-bridge.mjs'), '--hermes', join(dirname(python), 'hermes')];
    const sends = ['telegram', 'telegram:42', 'telegram:999', 'telegram:#none', 'discord:5'].map(
      (to) => `--send=${to}`,
    );
    const isolated = ['-rn', process.execPath, join(fixtures, 'with-telegram.mjs'), process.execPath];
    const env = { ...user.env, PATH: `${user.env.PATH}:/usr/sbin`, PYTHONDONTWRITEBYTECODE: '1' };
    const compared = spawnSync('unshare', [...isolated, ...example, ...sends], {
      env,
      cwd: user.work,
      encoding: 'utf8',
    });
    expect(compared.stdout, compared.stderr).toMatch(/\d{3} fields are equal, and 0 differ.*Telegram got 4 messages/s);
    expect(compared.status).toBe(0);

    const jobs = Object.fromEntries((await user.json('cron', 'list')).map((job) => [job.name, job]));
    expect(jobs).toMatchObject({
      digest: { state: 'paused', schedule: '0 9 * * 1-5 (Asia/Shanghai)', deliver: ['telegram:42'] },
      disk: { state: 'paused', schedule: 'every 90m', repeat: 3, toolsets: ['terminal', 'mcp-notes'] },
      reminder: { state: 'paused', schedule: 'once at 2090-01-01 08:00 (Asia/Shanghai)', skills: ['maps'] },
    });
    const store = await openStore(join(user.home, 'state.db'));
    onTestFinished(() => store.close());
    expect(await store.pairings.list()).toMatchObject([{ platform: 'telegram', userId: '77' }]);
    for (const key of ['agent:main:telegram:dm:42', 'agent:main:slack:dm:T1:D1']) {
      const [first] = await store.conversations.messages((await store.chats.get(key)).conversationId);
      expect(JSON.stringify(first)).toContain('hello from');
    }
    expect(await store.conversations.messages('20260102_090000_bbbbbb')).toHaveLength(3);

    await user.ask('--resume', '20260101_090000_aaaaaa', '-t', 'file,memory');
    await user.ask('--resume', '20260102_090000_bbbbbb', '-t', 'file');
    const [first, second] = user.model.requests.map(({ body }) => JSON.stringify(body.messages));
    for (const part of ['你好', 'base64,iVBORw0KGgo', 'KEY [REDACTED', 'a picture', 'garden.md', 'short answers'])
      expect(first).toContain(part);
    expect([second.includes('the summary'), second.includes('long ago')]).toEqual([true, false]);
  },
);
