import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { runProgram } from '../../src/sandbox/run.js';
import { until } from '../support/postern.js';
import { project } from '../tools/harness.js';
import { commandLines, listener, machine, open, PLANTED, sleeper } from './backends.js';

/**
 * What every back end has to do. `prepare` gives `{terminal, env}`: its section of the config, with the network off
 * where it has one, and the variables that postern needs for it. Its `furnish`, if any, fills postern's home.
 */
export function backendSuite(prepare, { confined, standIn = false }) {
  const start = async () => {
    const { terminal, env, furnish } = await prepare();
    const around = machine(env);
    furnish?.(around.knownPaths.posternHome);
    return open(terminal, around);
  };

  test('passes arguments, variables, input, output and exit codes intact', async () => {
    const { backend, request, sh } = await start();
    expect(backend.confined).toBe(confined);
    const awkward = `it's "$HOME" \`x\` \\n\n\ttwo  \u00e9\n`;
    const echo = request('printf "%s|%s|$POSTERN_CHILD" "$0" "$VALUE"; echo oops >&2; exit 7', { VALUE: awkward });
    const result = await runProgram(backend, { ...echo, args: [...echo.args, awkward] }, { timeoutMs: 30_000 });
    expect(result).toMatchObject({ stdout: `${awkward}|${awkward}|1`, stderr: 'oops\n', code: 7 });
    expect((await sh('wc -c', { input: randomBytes(300_000) })).stdout.trim()).toBe('300000');
    expect((await sh('yes | head -c 2000000', { maxBytes: 1000 })).stdout).toHaveLength(1000);
    await expect(backend.spawn({ ...echo, command: 'no-such-program' })).rejects.toMatchObject({
      code: 'program_missing',
    });
    await expect(backend.spawn({ ...echo, cwd: '/no/such' })).rejects.toMatchObject({ code: 'folder_missing' });
  });

  test('holds a conversation over stdio, with no secret in any argument list', async () => {
    const { backend, request } = await start();
    const secret = randomBytes(12).toString('hex');
    const child = await backend.spawn(request('while read -r word; do echo "$word $TOKEN"; done', { TOKEN: secret }));
    for (const word of ['one', 'two']) {
      child.stdin.write(`${word}\n`);
      expect(String(await once(child.stdout, 'data'))).toBe(`${word} ${secret}\n`);
    }
    expect(commandLines().filter((line) => line.includes(secret))).toEqual([]);
    child.stdin.end();
    expect((await child.exited).code).toBe(0);
  });

  test('Ctrl-C and closing each end the whole tree on the far side', async () => {
    const { backend, around, request, sh } = await start();
    const [first, second, interrupt] = [sleeper(), sleeper(), new AbortController()];
    const interrupted = sh(`trap '' TERM; ${first.command} & env -i ${first.command}; true`, {
      signal: interrupt.signal,
    });
    await backend.spawn(request(`${second.command} & ${second.command}; true`));
    await until(() => first.count() === 2 && second.count() === 2);
    interrupt.abort(new Error('interrupted'));
    await expect(interrupted).rejects.toThrow('interrupted');
    await until(() => first.count() === 0);
    expect(second.count()).toBe(2);
    // The local back end leaves that to the host, whose place it is.
    await (backend.spawn === around.local.spawn ? around.local : backend).close();
    await until(() => second.count() === 0);
  });

  test('a program has ended although a descendant still holds its output', async () => {
    const { sh } = await start();
    const { command, count } = sleeper();
    expect(await sh(`${command} & echo left; exit 3`)).toMatchObject({ stdout: 'left\n', code: 3, timedOut: false });
    await until(() => count() === 0);
  });

  test('files are the ones that its programs see', async () => {
    const { backend, sh } = await start();
    const { files } = backend;
    const folder = (await sh('mkdir files && cd files && pwd -P')).stdout.trim();
    const [name, bytes] = ["-it's $(a)\n\u00e9", randomBytes(200_000)];
    const path = `${folder}/deep/${name}`;
    await files.write(path, Buffer.from('old'), 0o750);
    await files.write(path, bytes);
    expect(await files.facts(path)).toMatchObject({ kind: 'file', size: bytes.length, mode: 0o750 });
    expect((await files.read(path, 1 << 20)).equals(bytes)).toBe(true);
    expect(await files.read(path, 5, 100)).toEqual(bytes.subarray(100, 105));
    expect(await files.list(`${folder}/deep`)).toEqual([{ name, kind: 'file' }]);

    await sh('cd files; ln -s deep/absent dangling; ln -s loop loop; mkfifo .fifo');
    const kinds = Object.fromEntries((await files.list(folder)).map((entry) => [entry.name, entry.kind]));
    expect(kinds).toEqual({ deep: 'folder', dangling: 'link', loop: 'link', '.fifo': 'special' });
    expect(await files.resolve(`${folder}/dangling/x`)).toBe(`${folder}/deep/absent/x`);
    await expect(files.resolve(`${folder}/loop`)).rejects.toMatchObject({ code: 'ELOOP' });
    await expect(files.read(`${folder}/.fifo`, 10)).rejects.toMatchObject({ code: 'not_a_file' });
    await expect(files.read(`${folder}/absent`, 10, 1)).rejects.toMatchObject({ code: 'ENOENT' });
    await expect(files.write(`${folder}/dangling`, bytes)).rejects.toMatchObject({ code: 'not_a_file' });
    await sh('cd files; echo old and longer > one; ln one two');
    await files.write(`${folder}/one`, Buffer.from('new'));
    expect(String(await files.read(`${folder}/two`, 100))).toBe('new');
    const inodes = await Promise.all(
      [`${folder}/one`, `${folder}/two`, path].map(async (each) => (await files.facts(each)).inode),
    );
    expect(inodes).toEqual([expect.any(String), inodes[0], undefined]);
    await expect(files.remove(`${folder}/deep`)).rejects.toThrow();
    await files.remove(path);
    expect([await files.facts(path), await files.facts(`${folder}/.fifo/below`)]).toEqual([undefined, undefined]);
  });

  test('the terminal and the file tools work on it, without secrets and within a timeout', async () => {
    const { terminal, env, furnish } = await prepare();
    const config = { terminal: { ...terminal, env_passthrough: ['WANTED_TOKEN'] } };
    const tools = project({}, { config, env: { ...env, SOME_API_KEY: PLANTED, WANTED_TOKEN: 'let-through' } });
    furnish?.(join(tools.userHome, '.postern'));
    await tools.run('write_file', { path: 'tools/a.txt', content: 'one\n' });
    await tools.run('patch', { path: 'tools/a.txt', old_string: 'one', new_string: 'two' }, { turn: 't2' });
    const { output } = await tools.call('terminal', { command: 'cat a.txt; echo made > b.txt; env', workdir: 'tools' });
    expect(output).toMatch(/^two\n/);
    expect(output).toContain('WANTED_TOKEN=');
    expect(output).not.toContain('SOME_API_KEY');
    expect(JSON.stringify(await tools.run('search_files', { pattern: 'made', path: 'tools' }))).toContain('b.txt');
    expect(JSON.stringify(await tools.run('read_file', { path: 'tools/a.txt' }))).toContain('two');

    if ((await tools.call('terminal', { command: 'command -v python3' })).exit_code === 0) {
      const ran = await tools.call('execute_code', { code: 'print(open("tools/b.txt").read())' });
      expect(ran.output).toContain('made');
    }

    const { command, count } = sleeper();
    expect(await tools.call('terminal', { command, timeout: 0.3 })).toMatchObject({ exit_code: 124 });
    await until(() => count() === 0);
  });

  // Against a stand-in, this would test the stand-in.
  if (!confined || standIn) return;
  test('cannot read a planted key, write outside or reach a loopback listener', async () => {
    const { backend, around, sh } = await start();
    const { userHome } = around.knownPaths;
    for (const path of ['.ssh/id_ed25519', '.postern/.env', 'diary.txt'].map((name) => join(userHome, name))) {
      expect(await sh(`cat ${path}`)).toMatchObject({ stdout: '', code: 1 });
      await expect(backend.files.read(path, 100)).rejects.toMatchObject({
        code: backend.accessTo ? 'sandbox_hidden' : 'ENOENT',
      });
    }
    await sh(`echo x > ${userHome}/by-command`);
    await backend.files.write(join(userHome, 'by-tool'), Buffer.from('x')).catch(() => {});
    expect(['by-command', 'by-tool'].filter((name) => existsSync(join(userHome, name)))).toEqual([]);
    expect((await sh('grep CapEff /proc/self/status')).stdout).toMatch(/\t0+\n/);

    const { port, seen } = await listener();
    const { stderr } = await sh(
      `if command -v bash; then bash -c 'echo >/dev/tcp/127.0.0.1/${port}'; else nc 127.0.0.1 ${port}; fi`,
    );
    expect(stderr).toMatch(/refused|unreachable/);
    expect(seen).toEqual([]);
  });
}
