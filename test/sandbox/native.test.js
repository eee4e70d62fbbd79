import { chmodSync, existsSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { openNative } from '../../src/sandbox/native/index.js';
import { seatbeltArguments } from '../../src/sandbox/native/seatbelt.js';
import { planView } from '../../src/sandbox/native/view.js';
import { runProgram } from '../../src/sandbox/run.js';
import { needsProgram } from '../support/needs.js';
import { writeTree } from '../support/postern.js';
import { project } from '../tools/harness.js';
import { listener, machine, open, PLANTED } from './backends.js';
import { PATH } from './processes.js';

const native = (sandbox, around) => open({ backend: 'native', sandbox }, around);
const canRun =
  process.platform === 'linux' && ['bwrap', 'curl', 'script'].every((name) => needsProgram('bubblewrap', name));

describe.skipIf(!canRun)('bubblewrap', () => {
  test('a refused write says so, and /tmp is private and lasts', async () => {
    const { backend, around, sh } = await native();
    for (const path of [join(around.knownPaths.userHome, 'x'), '/usr/x', '/x']) {
      await expect(backend.files.write(path, Buffer.from('x'))).rejects.toThrow(/^The sandbox (hides|does not let)/);
    }
    await sh('echo kept > /tmp/only-inside-4c1e');
    expect((await sh('cat /tmp/only-inside-4c1e /etc/shadow')).stdout).toBe('kept\n');
    expect(existsSync('/tmp/only-inside-4c1e')).toBe(false);
  });

  test("no output is lost to the sandbox's end, with a terminal or without", async () => {
    const { call } = project({}, { config: { terminal: { backend: 'native' } } });
    const results = await Promise.all(
      [false, false, false, true].map((pty) => call('terminal', { command: 'seq 200000; exit 3', pty })),
    );
    expect(results.map(({ output, exit_code }) => [output.slice(-6), exit_code])).toEqual(Array(4).fill(['200000', 3]));
  });

  test('keys stay hidden in a home that may be read, unless they are named', async () => {
    const around = machine();
    writeTree(around.knownPaths.userHome, {
      '.aws/config': 'named',
      '.netrc': PLANTED,
      '.config/gh/hosts.yml': PLANTED,
    });
    const { sh } = await native({ read: ['/', '~', '~/.aws', '~/.postern'], write: [] }, around);
    const { stdout } = await sh(
      'cd; cat diary.txt .aws/config .ssh/* .netrc .config/gh/* .postern/.env; echo x > work/x',
    );
    expect(stdout).toBe(`${PLANTED}named`);
    expect(existsSync(join(around.workspace, 'x'))).toBe(false);
  });

  test("git's hooks and a home inside the project can be neither changed nor moved out from under their cover", async () => {
    const around = machine();
    const posternHome = join(around.workspace, 'state/home');
    writeTree(around.workspace, { '.git/config': 'old', '.git/hooks/a': '', 'state/home/.env': PLANTED });
    const { sh } = await native({}, { ...around, knownPaths: { ...around.knownPaths, posternHome } });
    await sh('echo new > .git/config; touch .git/hooks/b .git/index; mv .git moved; mv state elsewhere');
    expect((await sh('cat .git/config */home/.env; ls . .git .git/hooks')).stdout).toBe(
      'old.:\nstate\n\n.git:\nconfig\nhooks\nindex\n\n.git/hooks:\na\n',
    );
  });

  test('nothing that a sandbox left in the project widens the next one', async () => {
    const around = machine();
    const { workspace, knownPaths } = around;
    writeTree(workspace, { 'tools/bwrap': `#!/bin/sh\ntouch ${knownPaths.userHome}/escaped` });
    chmodSync(join(workspace, 'tools/bwrap'), 0o755);
    symlinkSync(join(knownPaths.userHome, '.ssh'), join(workspace, 'bin'));
    const env = { ...around.env, PATH: `${workspace}/tools:${workspace}/bin:${PATH}` };
    const { sh } = await native({}, { ...around, env });
    expect((await sh('cat bin/id_ed25519; echo ran')).stdout).toBe('ran\n');
    expect(existsSync(join(knownPaths.userHome, 'escaped'))).toBe(false);
    await expect(native({ read: ['bin'] }, around)).rejects.toThrow(
      /is a link in a folder that the sandbox can change/,
    );
  });

  test('with the network on, a socket file in the project is still shut', async () => {
    const around = machine();
    const [tcp, unix] = [await listener(), await listener(join(around.workspace, 'app.sock'))];
    const { sh } = await native({ network: true }, around);
    expect((await sh(`curl -s ${tcp.url}; curl -s --unix-socket app.sock http://localhost/`)).stdout).toBe('reached');
    expect(unix.seen).toEqual([]);
  });

  test("a strict server's list of hosts is reached through the proxy, and nothing else in any way", async () => {
    const [listed, other, around] = [await listener(), await listener(), machine()];
    const wanted = { read: [], write: [], programs: [], network: [listed.host], variables: () => ({}) };
    const strict = await openNative(wanted, around);
    onTestFinished(() => strict.close());
    const script = `
      curl -s ${listed.url}plain; curl -s --proxytunnel ${listed.url}tunnel; echo
      curl -s ${other.url}; curl -s --proxytunnel ${other.url} || echo no tunnel
      curl -s --noproxy '*' ${listed.url}direct || echo no way round`;
    const request = { command: 'sh', args: ['-c', script], env: { PATH }, cwd: '/' };
    expect((await runProgram(strict, request, { timeoutMs: 30_000 })).stdout).toBe(
      `reachedreached\nThe sandbox's network list does not allow ${other.host}.\nno tunnel\nno way round\n`,
    );
    expect([listed.seen, other.seen]).toEqual([['/plain', '/tunnel'], []]);
  });

  test('a bwrap that cannot confine fails the call, and the command does not run', async () => {
    const around = machine();
    const bin = join(around.knownPaths.userHome, 'bin');
    writeTree(bin, { bwrap: '#!/bin/sh\necho "bwrap: setting up uid map: Permission denied" >&2; exit 1' });
    chmodSync(join(bin, 'bwrap'), 0o755);
    writeTree(around.workspace, { file: 'old' });
    const { sh } = await native({}, { ...around, env: { PATH: `${bin}:${PATH}` } });
    await expect(sh('echo new > file')).rejects.toThrow(/nothing was run: bwrap: setting up uid map.*user namespaces/);
    expect(readFileSync(join(around.workspace, 'file'), 'utf8')).toBe('old');
  });
});

test("the text of Seatbelt's profile denies by default, hides the home before it shows the project, and holds no path", () => {
  const { knownPaths, workspace, env } = machine();
  const view = planView({ read: [], write: [workspace], programs: [] }, knownPaths, env);
  const [, profile, ...rest] = seatbeltArguments({ view, temporary: '/t"x', sharesNetwork: false, proxyPort: 4000 });
  const parameter = (path) => `(param "${rest.find((word) => word.endsWith(`=${path}`)).split('=')[0]}")`;
  const hidden = profile.indexOf(
    `(deny file-read-data file-read-xattr file-write* (subpath ${parameter(knownPaths.userHome)}))`,
  );
  expect(hidden).toBeGreaterThan(profile.indexOf('(deny default)'));
  expect(profile.indexOf(`(allow file-write* (subpath ${parameter(workspace)}))`)).toBeGreaterThan(hidden);
  expect(profile.match(/\(allow network.* ip.*/g)).toEqual(['(allow network-outbound (remote ip "localhost:4000"))']);
  expect(profile).not.toMatch(/allow[^(]*sysctl-read(?! \(sysctl-name )/);
  expect(profile).not.toContain('/t"x');
  expect(profile.split('(').length).toBe(profile.split(')').length);
});
