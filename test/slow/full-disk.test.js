// A real full disk: the home is a small tmpfs, in a mount namespace that only these processes see.
import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { call, parrot, setStage } from '../apps/gateway/stage.js';
import { startAuthority } from '../fixtures/oauth/authority.js';
import { expireLogin, logIn } from '../fixtures/oauth/owner.js';
import { startResource } from '../fixtures/oauth/resource.js';
import { stdioServer } from '../fixtures/servers/index.js';
import { seeded } from '../stress/random.js';
import { hubClients } from '../stress/soak/clients.js';
import { calling, done, scriptedUser } from '../support/chat.js';
import { available } from '../support/needs.js';
import { bin, newUser, scratch, until } from '../support/postern.js';

const canMount = available('A full disk', 'unshare, as root', spawnSync('unshare', ['-m', 'true']).status === 0);
const SIZE = 8 * 2 ** 20;

/** Moves the user's home onto a disk of its own. `home` is where this process sees it. */
async function onSmallDisk(user) {
  const saved = scratch();
  cpSync(user.home, saved, { recursive: true });
  const script = `mount -t tmpfs -o size=${SIZE},mode=700 small "$0" && cp -a "$1"/. "$0" && echo && exec cat`;
  const keeper = spawn('unshare', ['-m', 'sh', '-c', script, user.home, saved]);
  onTestFinished(() => void keeper.kill());
  await once(keeper.stdout, 'data');
  const home = `/proc/${keeper.pid}/root${user.home}`;
  const start = (...args) => {
    const inside = ['-t', String(keeper.pid), '-m', `--wd=${user.work}`, process.execPath, bin, ...args];
    const child = spawn('nsenter', inside, { env: user.env, stdio: ['ignore', 'pipe', 'pipe'] });
    onTestFinished(() => void child.kill('SIGKILL'));
    const run = { output: '', done: once(child, 'close').then(([code]) => ({ code, output: run.output })) };
    for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (run.output += text));
    return run;
  };
  return {
    home,
    start,
    mountAt: (name, path) =>
      execFileSync('nsenter', ['-t', String(keeper.pid), '-m', 'mount', '--bind', join(user.home, name), path]),
    run: (...args) => start(...args).done,
    fill: () => expect(() => writeFileSync(join(home, 'filler'), Buffer.alloc(SIZE))).toThrow('ENOSPC'),
    free: () => rmSync(join(home, 'filler')),
  };
}

test.skipIf(!canMount)(
  'commands say that the disk is full, change nothing and spend no refresh token',
  async () => {
    const authority = await startAuthority();
    const user = newUser({ mcp_servers: { docs: { url: (await startResource(authority)).url, auth: 'oauth' } } });
    await logIn(user, ['login', 'docs', '--no-browser']);
    expireLogin(user, 'docs');
    const disk = await onSmallDisk(user);
    const kept = () =>
      ['config.yaml', 'mcp-tokens/docs.json'].map((name) => readFileSync(join(disk.home, name), 'utf8'));
    const before = kept();
    const commands = [
      'mcp call docs whoami',
      'mcp tools docs',
      'auth add openai --api-key sk-0123456789',
      'token create a',
      'mcp disable docs',
    ];
    disk.fill();
    for (const command of commands) {
      expect
        .soft(await disk.run(...command.split(' ')), command)
        .toEqual({ code: 1, output: expect.stringContaining('disk is full') });
    }
    expect([kept(), authority.refreshes()]).toEqual([before, []]);
    disk.free();
    for (const command of commands) expect(await disk.run(...command.split(' ')), command).toMatchObject({ code: 0 });
  },
  120_000,
);

test.skipIf(!canMount)(
  'the gateway and the hub go on when there is room again, and lose and repeat nothing',
  async () => {
    const server = stdioServer();
    let fillAt;
    const reached = (moment) => {
      if (moment !== fillAt) return;
      fillAt = undefined;
      disk.fill();
    };
    const { chat, user, texts, say } = await setStage('telegram', {
      script: (request) =>
        reached(request.body.messages.at(-1).role === 'tool' ? 'result' : 'request') ?? parrot(request),
      config: { mcp_servers: { s: server.entry }, gateway: { stream_replies: false } },
      platform: { onSent: () => reached('send') },
    });
    const token = (await user.run(['token', 'create', 'a'])).stdout.trim();
    const disk = await onSmallDisk(user);
    const gateway = disk.start('gateway', 'run');
    const hub = disk.start('mcp', 'serve', '--hub', '--http', '0');
    const callHub = hubClients(await until(() => /http:\S+/.exec(hub.output)?.[0]), token, seeded(1));
    const viaHub = (tag) => callHub(tag, { server: 's', tool: 'echo' }, { patient: true });
    await until(chat.connected);
    const outage = async (moment, text, answer) => {
      fillAt = moment;
      reached('message');
      say(text);
      await until(() => fillAt === undefined && gateway.output.includes('disk is full'));
      await sleep(1_000);
      expect(await viaHub('refused')).toBe('failed');
      disk.free();
      await until(() => texts().some((shown) => answer.test(shown))).catch(() =>
        expect.fail(`${texts()} ${gateway.output}`),
      );
      await until(async () => /"queued": ?0/.test((await disk.run('gateway', 'status', '--json')).output));
    };

    expect(await viaHub('first')).toBe('answered');
    await outage('message', 'one', /re: one/);
    await outage('request', 'two', /re: two/);
    await outage('send', 'three', /re: three/);
    await outage('result', call('mcp__s__echo', { text: 'four' }), /repeated nothing/);
    say('five');
    await until(() => texts().includes('re: five'));

    expect(await viaHub('last')).toBe('answered');
    expect(texts().map((text) => text.slice(0, 9))).toEqual([
      're: one',
      're: two',
      're: three',
      expect.anything(),
      're: five',
    ]);
    expect(server.events('tools/call').map(({ params }) => params.arguments.text)).toEqual(['first', 'four', 'last']);
  },
  240_000,
);

test.skipIf(!canMount)(
  'a file that can only be written in place keeps its content where the new one does not fit',
  async () => {
    const user = await scriptedUser([
      calling('read_file', { path: 'a.txt' }),
      calling('write_file', { path: 'a.txt', content: 'new\n'.repeat(5000) }),
      done,
    ]);
    const other = newUser();
    writeFileSync(join(other.home, 'a.txt'), 'old\n');
    writeFileSync(join(user.work, 'a.txt'), '');
    const disk = await onSmallDisk({ ...user, home: other.home });
    disk.mountAt('a.txt', join(user.work, 'a.txt'));
    disk.fill();
    await disk.run('chat', '-q', 'go');
    expect(user.model.requests[2].result).toContain('the disk is full');
    expect(readFileSync(join(disk.home, 'a.txt'), 'utf8')).toBe('old\n');
  },
);
