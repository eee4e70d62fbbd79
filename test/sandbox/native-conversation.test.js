import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { startJob } from '../../src/tools/terminal/job.js';
import { bundle } from '../conformance/bundle.mjs';
import { scratch, until, writeTree } from '../support/postern.js';
import { listener, machine, PLANTED, sleeper } from './backends.js';
import { canRun, conversation, serve } from './native-support.js';

const text = (path) => readFileSync(path, 'utf8');

describe.skipIf(!canRun)("a conversation's sandbox", () => {
  test('a server answers the next command and this machine, until it is stopped', async () => {
    const { backend, start, out } = await conversation();
    for (const host of ['127.0.0.1', '0.0.0.0']) {
      const { child, first: port } = await start(serve(0, host));
      expect(await out(`curl -s http://localhost:${port}/`)).toBe('served');
      expect(await backend.publishPorts()).toEqual([Number(port)]);
      expect(await (await fetch(`http://127.0.0.1:${port}/`)).text()).toBe('served');
      await child.stop();
      expect(await backend.publishPorts()).toEqual([]);
    }
  });

  test('a port that this machine uses is not taken over, and is called only once it is allowed', async () => {
    const [service, { backend, start, out, blocks }] = [await listener(), await conversation()];
    const { child } = await start(serve(service.port));
    expect(await backend.publishPorts()).toEqual([]);
    expect(blocks).toMatchObject([{ kind: 'port-taken', port: service.port }]);
    await expect(backend.allowPort(service.port)).rejects.toThrow(/Stop it first/);
    await child.stop();
    expect(await out(`curl -s ${service.url}early || echo refused`)).toBe('refused\n');
    await backend.allowPort(service.port);
    expect(await out(`curl -s ${service.url}late`)).toBe('reached');
    expect(service.seen).toEqual(['/late']);
  });

  test('stopping a command ends its daemons and no other command', async () => {
    const { start, resident } = await conversation();
    const [other, { command, count }] = [await resident(), sleeper()];
    const { child } = await start(`(trap '' TERM; setsid env -i ${command} &) ; echo left`);
    await until(() => count() === 1);
    await child.stop(0);
    expect([count(), await other.tell('echo alive')]).toEqual([0, '[alive]']);
  });

  test('a command cannot end or read the launcher, and killing its own parent frees nothing', async () => {
    const { out, sh } = await conversation();
    const { command, count } = sleeper();
    expect(await out('kill -9 1; echo kept > /tmp/a; cat /proc/1/environ /proc/$PPID/environ | wc -c')).toMatch(
      /denied\n0\n$/,
    );
    await sh(`setsid ${command} & sleep 0.1; kill -9 $PPID; wait`);
    expect([count(), await out('cat /tmp/a')]).toEqual([0, 'kept\n']);
  });

  test('nothing outlives a postern that is killed', async () => {
    const { knownPaths, workspace, env } = machine();
    const { command, count } = sleeper();
    const source = (path) => bundle(join(import.meta.dirname, '../../src/sandbox', path), scratch());
    const script = `
      const { openNativeBackend } = await import(${JSON.stringify(await source('backends/native.ts'))});
      const local = (await import(${JSON.stringify(await source('local.ts'))})).openLocalExecutor();
      const around = { ...${JSON.stringify({ knownPaths, workspace, env })}, local };
      const backend = await openNativeBackend({ sandbox: { read: [], network: true } }, around);
      await backend.spawn({ command: 'sh', args: ['-c', 'trap "" TERM; setsid ${command}'], env: around.env, cwd: '/' });`;
    const host = spawn(process.execPath, ['--input-type=module', '-e', script], { stdio: 'inherit' });
    try {
      await until(() => count() === 1, 20_000);
    } finally {
      host.kill('SIGKILL');
    }
    await once(host, 'exit');
    await until(() => count() === 0, 10_000);
  });

  test('file tools share /tmp, say what is hidden, and follow no link out', async () => {
    const { backend, around, out } = await conversation();
    const { files } = backend;
    const { userHome, project } = around.knownPaths;
    await files.write('/tmp/from-tool', Buffer.from('shared'));
    expect(await out(`cat /tmp/from-tool; ln -s ${userHome} home; ln -s /proc/self self`)).toBe('shared');
    for (const path of [join(userHome, 'diary.txt'), join(userHome, 'absent'), join(project, 'home/diary.txt')]) {
      await expect(files.read(path, 99)).rejects.toThrow(/^The sandbox hides/);
    }
    await expect(files.list(userHome)).rejects.toMatchObject({ code: 'sandbox_hidden' });
    await expect(files.write(join(project, 'home/diary.txt'), Buffer.from('x'))).rejects.toThrow();
    await expect(files.read(join(project, 'self/maps'), 99)).rejects.toThrow();
    expect(text(join(userHome, 'diary.txt'))).toBe(PLANTED);
    const paths = [join(project, 'new/a'), '/tmp/b', join(project, 'new/AGENTS.md'), '/usr/bin', join(userHome, 'x')];
    expect(await Promise.all(paths.map(backend.accessTo))).toEqual(['write', 'write', 'protected', 'read', 'hidden']);
  });

  test('an approved write reaches just that file, and not through a link swapped in since', async () => {
    const { backend, around, out, resident, blocks } = await conversation();
    const { userHome, project } = around.knownPaths;
    const running = await resident();
    const [note, rules, swapped] = [
      join(userHome, 'notes/a.txt'),
      join(project, 'AGENTS.md'),
      join(project, 'sub/CLAUDE.md'),
    ];
    await expect(backend.files.write(rules, Buffer.from('x'))).rejects.toMatchObject({ code: 'sandbox_protected' });
    const files = backend.filesWith([note, rules, swapped]);
    for (const path of [note, rules, rules]) await files.write(path, Buffer.from('approved'));
    expect(String(await files.read(note, 99))).toBe('approved');
    await expect(files.read(join(userHome, 'diary.txt'), 99)).rejects.toThrow(/hides/);
    expect(await running.tell('echo changed > AGENTS.md')).toMatch(/Read-only/);
    await out(`ln -s ${userHome} sub`);
    await expect(files.write(swapped, Buffer.from('x'))).rejects.toThrow(/leads elsewhere/);
    expect([text(rules), existsSync(join(userHome, 'CLAUDE.md')), blocks]).toEqual(['approved', false, []]);
  });

  test('a folder is added under a running command, with its covers', async () => {
    const { backend, around, resident } = await conversation();
    const [docs, lib] = ['deep/docs', 'lib'].map((name) => join(around.knownPaths.userHome, name));
    writeTree(docs, { 'a.txt': 'doc' });
    writeTree(lib, { 'sub/AGENTS.md': 'rules' });
    const { tell } = await resident();
    expect(await backend.allowFolder(docs, 'read')).toEqual({ restarted: false });
    expect(await backend.allowFolder(lib, 'write')).toEqual({ restarted: false });
    expect(await tell(`cat ${docs}/a.txt; touch ${docs}/b`)).toMatch(/^\[doc.*Read-only/);
    expect(await tell(`touch ${lib}/b; echo x > ${lib}/sub/AGENTS.md; mv ${lib}/sub ${lib}/c`)).toMatch(
      /Read-only.*busy/s,
    );
    expect(readdirSync(lib)).toEqual(['b', 'sub']);
    await backend.allowFolder(docs, 'write');
    expect(await tell(`touch ${docs}/b`)).toBe('[]');
    expect(backend.reach()).toMatchObject({ read: [], write: [around.workspace, lib, docs] });
    for (const path of [around.knownPaths.posternHome, '/', '/tmp', join(lib, 'absent')]) {
      await expect(backend.allowFolder(path, 'read')).rejects.toMatchObject({ code: 'folder_refused' });
    }
  });

  test('the folder above the project can be read without changing what holds in the project', async () => {
    const around = machine();
    const project = join(around.workspace, 'app');
    writeTree(around.workspace, { 'sibling/a': 'near', 'app/AGENTS.md': 'rules' });
    const { backend, resident, out } = await conversation({
      ...around,
      workspace: project,
      knownPaths: { ...around.knownPaths, project },
    });
    await resident();
    expect(await backend.allowFolder(around.workspace, 'read')).toEqual({ restarted: false });
    const touched = await out(
      'cat ../sibling/a; for f in new ../new AGENTS.md; do touch $f 2>/dev/null && echo " $f"; done',
    );
    expect(touched).toBe('near new\n');
  });

  test('a folder that cannot be added under a running command ends it, and /tmp stays', async () => {
    const { backend, around, resident, out } = await conversation();
    // In the running sandbox, ~/.cache is a link to the project's caches.
    const folder = join(around.knownPaths.userHome, '.cache/models');
    writeTree(folder, { a: 'model' });
    const { child, tell } = await resident();
    await tell('echo kept > /tmp/a');
    expect(await backend.allowFolder(folder, 'read')).toEqual({ restarted: true });
    expect([(await child.exited).signal, await out(`cat /tmp/a ${folder}/a`)]).toEqual(['SIGKILL', 'kept\nmodel']);
  });

  test('a folder that a command swaps for a link between the check and the use leads nowhere', async () => {
    const { backend, around, resident } = await conversation();
    const { userHome } = around.knownPaths;
    const { tell } = await resident();
    await tell('mkdir docs; echo own > docs/diary.txt');
    const path = await backend.files.resolve(join(around.workspace, 'docs/diary.txt'));
    await tell(`mv docs old; ln -s ${userHome} docs`);
    await expect(backend.files.read(path, 99)).rejects.toThrow(/hides/);
    await expect(backend.files.write(path, Buffer.from('x'))).rejects.toThrow(/read-only/);
    await expect(backend.files.remove(path)).rejects.toThrow();
    expect(text(join(userHome, 'diary.txt'))).toBe(PLANTED);
  });

  test('a command with a terminal takes input', async () => {
    const { backend, around } = await conversation();
    const command = 'test -t 0 && read -r word && test "$word" = this';
    const job = await startJob(
      { executor: backend },
      {
        command,
        cwd: around.workspace,
        env: around.env,
        pty: true,
        takesInput: true,
      },
    );
    job.input.write('this\n');
    expect(await job.ended).toBe(0);
  });

  test('started in the home folder, changing documents needs a yes, and dotfiles stay out of reach even then', async () => {
    const { knownPaths, env, ...rest } = machine();
    const home = knownPaths.userHome;
    writeTree(home, { '.bashrc': PLANTED, 'server.key': PLANTED, 'Documents/a.txt': 'doc', 'bin/tool': 'old' });
    symlinkSync('.ssh', join(home, 'keys'));
    const around = {
      ...rest,
      workspace: home,
      knownPaths: { ...knownPaths, project: undefined },
      env: { ...env, PATH: `${home}/bin:${env.PATH}` },
    };
    const { backend, sh } = await conversation(around);
    const look =
      'cat Documents/a.txt .bashrc .ssh/* keys/* server.key .postern/.env; echo new | tee .profile bin/tool Documents/b >/dev/null';
    expect((await sh(`rm Documents/a.txt; ${look}`)).stdout).toBe('doc');
    await backend.allowFolder(home, 'write');
    expect((await sh(look)).stdout).toBe('doc');
    expect([existsSync(join(home, '.profile')), text(join(home, 'bin/tool')), text(join(home, 'Documents/b'))]).toEqual(
      [false, 'old', 'new\n'],
    );
  });

  test("caches last for one project, apart from the user's, and settings come without their logins", async () => {
    const around = machine();
    const home = around.knownPaths.userHome;
    writeTree(home, {
      '.npmrc': `\ufeffregistry=https://u:${PLANTED}@npm.corp.test/\r\n//npm.corp.test/:_authToken=${PLANTED}\r\n; ${PLANTED}\nsave-exact=true\ncache=~/.npm\n`,
      '.config/pip/pip.conf': `[global]\nproxy = http://corp.test\nextra-index-url =\n  https://${PLANTED}@pip.corp.test:8443/simple\n`,
      '.cargo/config.toml': `[registries]\ncorp = { index = "sparse+https://crates.corp.test/", token = "${PLANTED}" }\n`,
      '.config/go/env': `GOPROXY=https://u:${PLANTED}@go.corp.test,direct\nGOMODCACHE=${home}/go\n`,
      '.cache/mine': 'own',
    });
    const first = await conversation(around);
    const settings = await first.out('cat $npm_config_userconfig $PIP_CONFIG_FILE $GOENV $CARGO_HOME/config.toml');
    expect(settings.replace(/\n+/g, '\n')).toBe(
      'registry=https://npm.corp.test/\nsave-exact=true\n[global]\nextra-index-url =\n  https://pip.corp.test:8443/simple\n' +
        'GOPROXY=https://go.corp.test,direct\n[registries.corp]\nindex = "sparse+https://crates.corp.test/"\n',
    );
    await first.out(`echo kept > ~/.cache/mine; ln -sf ${home}/diary.txt $CARGO_HOME/config.toml`);
    await first.backend.close();
    expect(await (await conversation(around)).out('cat $XDG_CACHE_HOME/mine')).toBe('kept\n');
    expect([text(join(home, '.cache/mine')), text(join(home, 'diary.txt'))]).toEqual(['own', PLANTED]);
    const project = join(home, 'other');
    mkdirSync(project);
    const other = await conversation({ ...around, workspace: project, knownPaths: { ...around.knownPaths, project } });
    expect(await other.out('ls $XDG_CACHE_HOME')).toBe('');
  });

  test('a socket of this machine that appears in the project later is shut too', async () => {
    const { around, out, resident } = await conversation();
    await resident();
    const { seen } = await listener(join(around.workspace, 'late.sock'));
    expect(await out('curl -s --unix-socket late.sock http://localhost/ || echo shut')).toBe('shut\n');
    expect(seen).toEqual([]);
  });
});
