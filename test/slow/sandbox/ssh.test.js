import { execFileSync, spawn } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { listener, open, sleeper } from '../../sandbox/backends.js';
import { backendSuite } from '../../sandbox/suite.js';
import { command, done, scriptedUser } from '../../support/chat.js';
import { needsProgram } from '../../support/needs.js';
import { scratch, until, writeTree } from '../../support/postern.js';
import { project } from '../../tools/harness.js';

const sshd = needsProgram('the ssh back end', 'sshd');

/** An sshd on loopback whose logins have a throwaway home, and a banner as a noisy login script would print one. */
async function startSshd() {
  const folder = scratch();
  const at = (name) => join(folder, name);
  for (const key of ['host', 'user']) execFileSync('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-f', at(key)]);
  const { port, server } = await listener();
  server.close();
  writeTree(folder, {
    'home/.keep': '',
    sshd_config: [
      `ListenAddress 127.0.0.1:${port}`,
      `HostKey ${at('host')}`,
      `AuthorizedKeysFile ${at('user.pub')}`,
      `SetEnv HOME=${at('home')}`,
      'ForceCommand printf "Welcome"; eval "$SSH_ORIGINAL_COMMAND"',
      ...['PidFile none', 'StrictModes no', 'UsePAM no', 'PasswordAuthentication no', 'PermitUserRC no'],
    ].join('\n'),
    known_hosts: `[127.0.0.1]:${port} ${readFileSync(at('host.pub'))}`,
    ssh_config: `UserKnownHostsFile ${at('known_hosts')}\nIdentitiesOnly yes\nStrictHostKeyChecking no`,
  });
  if (process.getuid() === 0) mkdirSync('/run/sshd', { recursive: true });
  const daemon = spawn(sshd, ['-D', '-e', '-f', at('sshd_config')]);
  onTestFinished(() => void daemon.kill());
  let log = '';
  daemon.stderr.on('data', (text) => {
    log += text;
  });
  await until(() => log.includes('Server listening'));
  const terminal = {
    backend: 'ssh',
    ssh_host: '127.0.0.1',
    ssh_port: port,
    ssh_key: at('user'),
    ssh_config: at('ssh_config'),
  };
  return { terminal, at, logins: () => log.match(/Accepted publickey/g)?.length ?? 0 };
}

describe.skipIf(!sshd)('ssh', () => {
  backendSuite(startSshd, { confined: false });

  test('logs in once for any number of commands', async () => {
    const { terminal, at, logins } = await startSshd();
    const { sh, cwd } = await open(terminal);
    await Promise.all([sh('true'), sh('true'), sh('true')]);
    expect([logins(), cwd]).toEqual([1, at('home')]);
  });

  test('refuses an unknown or changed host key, whatever the SSH config says', async () => {
    const { terminal, at, logins } = await startSshd();
    writeFileSync(at('known_hosts'), '');
    await expect(open(terminal)).rejects.toThrow(/Connect once yourself/);
    writeFileSync(at('known_hosts'), `[127.0.0.1]:${terminal.ssh_port} ${readFileSync(at('user.pub'))}`);
    await expect(open(terminal)).rejects.toThrow(/key of 127.0.0.1 has changed/);
    expect(logins()).toBe(0);
  });

  test('when the connection drops, what ran over there ends, and a later call connects again', async () => {
    const [{ terminal, at, logins }, sleep] = [await startSshd(), sleeper()];
    const { call } = project({}, { config: { terminal } });
    await call('terminal', { command: sleep.command, background: true });
    await until(() => sleep.count() === 1);
    const master = execFileSync('pgrep', ['-P', String(process.pid), '-f', `ControlMaster=yes.*${at('user')}`]);
    process.kill(Number(master), 'SIGKILL');
    await until(() => sleep.count() === 0);
    for (const word of ['back', 'on', 'one', 'connection'])
      expect((await call('terminal', { command: `echo ${word}` })).output).toBe(word);
    // One more login may have gone to tidying up after the old connection.
    expect(logins()).toBeLessThanOrEqual(3);
  });

  test('a command over there ends when postern is killed', async () => {
    const [{ terminal }, sleep] = [await startSshd(), sleeper()];
    const user = await scriptedUser([command(sleep.command), done], { terminal });
    const { child } = user.start(['chat', '-q', 'go']);
    await until(() => sleep.count() === 1);
    child.kill('SIGKILL');
    await until(() => sleep.count() === 0);
  });
});
