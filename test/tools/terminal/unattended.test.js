// Commands that would wait for a person, and what a change of settings does to those that run.
import { chmodSync } from 'node:fs';
import { createServer } from 'node:http';
import { describe, expect, onTestFinished, test } from 'vitest';
import { parseSettings } from '../../../src/config/parse.js';
import { openHost } from '../../../src/host.js';
import { backendKey } from '../../../src/tools/backend-names.js';
import { isRunning } from '../../sandbox/processes.js';
import { needsProgram } from '../../support/needs.js';
import { newUser, writeTree } from '../../support/postern.js';
import { project } from '../harness.js';

const SET_UP = `git init -q; git config user.name a; git config user.email a@example.com
git commit -qm one --allow-empty; echo a > a; git add a; git commit -qm two; echo b > b; git add b`;

/** A repository with a program `./stuck` that never ends. */
async function repository(options) {
  const { call, at } = project({ stuck: '#!/bin/sh\nexec sleep 600\n', tell: '#!/bin/sh\ntouch told\n' }, options);
  for (const name of ['stuck', 'tell']) chmodSync(at(name), 0o755);
  const run = (command, more) => call('terminal', { command, timeout: 20, ...more });
  await run(SET_UP);
  return run;
}

describe.skipIf(!needsProgram('Commands that want a person', 'git'))('with nobody there', () => {
  test.each([
    [{ EDITOR: './stuck' }, 'git commit'],
    [{ VISUAL: './stuck', TERM: 'xterm' }, 'git commit --amend'],
    [{ GIT_EDITOR: './stuck' }, 'git tag -a v1'],
    [{}, 'EDITOR=./stuck git commit'],
    [{}, 'git config core.editor ./stuck; git commit'],
    [{}, 'git config sequence.editor ./stuck; git stash -q; git rebase -i HEAD~1'],
    [{ GIT_SEQUENCE_EDITOR: './stuck' }, 'git stash -q; git rebase -i HEAD~1'],
    [{ VISUAL: './stuck' }, 'sh -c "$VISUAL /tmp/crontab"'],
    [{ KUBE_EDITOR: './stuck' }, 'sh -c "$KUBE_EDITOR file"'],
  ])('with %j, `%s` fails at once and names the way on', async (env, command) => {
    const { output, exit_code, error } = await (await repository({ env }))(command);
    expect([exit_code === 0, error, output]).toEqual([false, null, expect.stringContaining('git commit -m')]);
  });

  test.each([
    'GIT_EDITOR=true git commit --amend',
    'git -c core.editor=true commit --amend',
    'git stash -q; git -c core.editor=true rebase -i HEAD~1',
    'git stash -q; git -c "sequence.editor=sed -i.bak s/^pick/drop/" rebase -i HEAD~1 && test ! -e a',
  ])('an editor that the command itself names is used: %s', async (command) => {
    expect(await (await repository({ env: { EDITOR: './stuck' } }))(command)).toMatchObject({ exit_code: 0 });
  });

  test('no pager is waited for', async () => {
    const run = await repository({ env: { MANPAGER: './stuck', GIT_PAGER: './stuck' } });
    expect(await run('git config pager.log ./stuck; git -p log | $MANPAGER')).toMatchObject({ exit_code: 0 });
  });

  test('no password dialog is waited for, but a program that the owner passes through is asked', async () => {
    const server = createServer((_, response) => response.writeHead(401, { 'www-authenticate': 'Basic' }).end());
    await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
    onTestFinished(() => server.close());
    const fetch = `git fetch http://127.0.0.1:${server.address().port}/a.git`;
    // The sandbox would refuse both the port and the setting.
    const local = { terminal: { backend: 'local' } };
    const run = await repository({ env: { GIT_ASKPASS: './stuck', SSH_ASKPASS: './stuck' }, config: local });
    expect((await run(`git config core.askPass ./stuck; ${fetch}`)).output).toContain('prompts disabled');
    const config = { terminal: { ...local.terminal, env_passthrough: ['GIT_ASKPASS'] } };
    expect((await (await repository({ env: { GIT_ASKPASS: './tell' }, config }))(`${fetch}; ls`)).output).toMatch(
      /^told$/m,
    );
  });
});

test('a background command outlives a change to keys that its back end does not read', async () => {
  const config = { approvals: { mode: 'off' }, security: { tirith_enabled: false } };
  const user = newUser(config);
  const host = await openHost({ env: user.env, workspace: user.work, notify: () => {} });
  onTestFinished(host.close);
  const context = host.ownerContext({ signal: new AbortController().signal });
  const call = async (name, args) =>
    JSON.parse((await host.toolbox.call({ name, args }, context)).result.content[0].text);
  const { pid, session_id } = await call('terminal', { command: 'sleep 120', background: true });
  const terminal = { timeout: 5, docker_image: 'other', container_cpu: 2, ssh_host: 'a', sandbox: { network: false } };
  writeTree(user.home, { 'config.yaml': JSON.stringify({ ...config, terminal }) });
  await host.reload();
  expect(host.config.settings.terminal.docker.image).toBe('other');
  expect(await call('process', { action: 'poll', session_id })).toMatchObject({ status: 'running' });
  expect(isRunning(pid)).toBe(true);
});

test.each([
  [{ sandbox: { write: ['/a'] } }, ['native']],
  [{ docker_image: 'other' }, ['docker']],
  [{ singularity_image: 'other' }, ['singularity']],
  [{ modal_image: 'other' }, ['modal']],
  [{ container_cpu: 3 }, ['docker', 'singularity', 'modal']],
  [{ ssh_host: 'other' }, ['ssh']],
  [{ timeout: 5, cwd: 'sub', env_passthrough: ['A'] }, []],
])('%j restarts only %j', (change, restarted) => {
  const keyOf = (terminal) => backendKey(parseSettings(JSON.stringify({ terminal }), 'config.yaml').settings.terminal);
  const backends = ['local', 'native', 'docker', 'singularity', 'modal', 'ssh'];
  expect(backends.filter((backend) => keyOf({ backend }) !== keyOf({ backend, ...change }))).toEqual(restarted);
});

test.each(['vim a', 'cd . && nano -w a', '/usr/bin/vi +3 a', 'env TERM=xterm nvim'])(
  '`%s` is refused, and not waited for',
  (command) => expect(project().call('terminal', { command, timeout: 20 })).rejects.toThrow('would wait for keys'),
);

test.each(['echo vim a', 'command -v nano', 'vim --version', "vim -es -c 'wq' a", "printf ':q\\n' | vim a"])(
  '`%s` runs',
  async (command) => expect(await project().call('terminal', { command, timeout: 20 })).toMatchObject({ error: null }),
);
