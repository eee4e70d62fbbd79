// Each command that writes is cut off at one of its changes to a file, by SIGKILL and by a disk that fills up.
// STRESS_CUTS is how many of those moments are tried for each command and cause, in an order that TEST_SEED sets.
import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { startAuthority } from '../fixtures/oauth/authority.js';
import { expireLogin, logIn } from '../fixtures/oauth/owner.js';
import { startResource } from '../fixtures/oauth/resource.js';
import { stdioServer } from '../fixtures/servers/index.js';
import { query } from '../stress/store.js';
import { calling, done, scriptedUser } from '../support/chat.js';
import { available, findProgram, root } from '../support/needs.js';
import { newUser, scratch, writeTree } from '../support/postern.js';

const CUTS = Number(process.env.STRESS_CUTS ?? 1);
const canCut = available('Cut writes', 'Linux and cc', process.platform === 'linux' && findProgram('cc'));
const CONFIG = '# mine\nmcp_servers:\n  old: {command: old, enabled: false}\n';
const SKILL = '---\nname: notes\ndescription: Takes notes.\n---\nWrite them down.\n';
const WAVE = Buffer.concat([Buffer.from('RIFF\0\0\0\0WAVEfmt '), Buffer.alloc(9000, 7)]).toString('base64');
const LEFTOVER = /\.tmp(\/|$)|\.lock[./]/;

function userWith(files) {
  const user = newUser(CONFIG);
  writeTree(user.userHome, { '.postern/.env': '# keys\nOLD=1\n', ...files });
  return user;
}

async function loggedIn() {
  const authority = await startAuthority({ reusableRefresh: true });
  const user = newUser({ mcp_servers: { docs: { url: (await startResource(authority)).url, auth: 'oauth' } } });
  await logIn(user, ['login', 'docs', '--no-browser']);
  expireLogin(user, 'docs');
  return user;
}

async function chatting() {
  const result = { content: [{ type: 'audio', data: WAVE, mimeType: 'audio/wav' }] };
  const server = stdioServer({ tools: ['big', { name: 'sound', result }] });
  const steps = [
    calling('write_file', { path: 'a.txt', content: 'new\n'.repeat(5000) }),
    calling('patch', { path: 'b.txt', old_string: 'old', new_string: 'new' }),
    calling('memory', { action: 'add', target: 'memory', content: 'Tea, no milk.' }),
    calling('mcp__s__big', { bytes: 120_000 }),
    calling('mcp__s__sound'),
  ];
  const script = ({ results }) => steps[results.length] ?? done;
  const user = await scriptedUser(script, {
    mcp_servers: { s: { ...server.entry, trust: 'full' } },
    security: { tirith_enabled: false },
  });
  writeTree(user.work, { 'b.txt': 'old\n' });
  return user;
}

/** `again` is what the command may say when the one that was cut off had done its work. */
const WRITERS = {
  'config.yaml and .env': {
    user: () => userWith(),
    args: 'mcp add new --no-connect --force -e API_TOKEN=0123456789abcdef -- server',
  },
  'auth.json': {
    user: () => userWith({ '.postern/auth.json': '{"version": 1}' }),
    args: 'auth add openai --api-key sk-0123456789abcdef',
    again: /already/,
  },
  'a new store': { user: () => userWith(), args: 'token create laptop', again: /already|exists/, isFirstRun: true },
  "another client's config": {
    user: () => userWith({ '.cursor/mcp.json': '{"mcpServers": {}}' }),
    args: 'mcp connect cursor',
  },
  'an import with skills': {
    user: () =>
      userWith({
        '.hermes/config.yaml': 'mcp_servers:\n  new: {command: new, env: {A: "${A_TOKEN}"}}\n',
        '.hermes/.env': 'A_TOKEN=0123456789abcdef\n',
        '.hermes/skills/notes/SKILL.md': SKILL,
        '.hermes/skills/notes/references/more.md': 'More.\n',
      }),
    args: 'mcp import --from hermes --yes',
  },
  'a renewed login': { user: loggedIn, args: 'mcp call docs whoami' },
  'a logout': { user: loggedIn, args: 'mcp logout docs', again: /no login|not logged/i },
  'a turn with file tools, memory, caches and logs': { user: chatting, args: 'chat -q go' },
};

function filesIn(folder) {
  const names = readdirSync(folder, { recursive: true }).filter((name) => statSync(join(folder, name)).isFile());
  return new Map(names.map((name) => [name, readFileSync(join(folder, name), 'latin1')]));
}

/** What is wrong with the files, given how they were before the command, and after two whole runs of it. */
function* damage(user, before, [after, afterAgain]) {
  const now = filesIn(user.userHome);
  for (const [name, text] of now) {
    if (LEFTOVER.test(name) || /\/logs\/|state\.db/.test(name)) continue;
    const isAlwaysTheSame = after.has(name) && after.get(name) === afterAgain.get(name);
    if (isAlwaysTheSame && text !== before.get(name) && text !== after.get(name))
      yield `${name} is neither old nor new`;
    if (name.endsWith('.json')) expect(() => JSON.parse(text), name).not.toThrow();
  }
  for (const name of before.keys())
    if (after.has(name) && !now.has(name) && !name.includes('state.db-')) yield `${name} is gone`;
  if (!existsSync(join(user.home, 'state.db'))) return;
  // A copy, so that rolling back is left to postern.
  const copy = scratch();
  for (const name of readdirSync(user.home))
    if (name.startsWith('state.db')) cpSync(join(user.home, name), join(copy, name));
  const [{ integrity_check: verdict }] = query(join(copy, 'state.db'), 'PRAGMA integrity_check');
  if (verdict !== 'ok') yield verdict;
}

test.skipIf(!canCut).each(Object.keys(WRITERS))(
  'cut off in the midst of writing %s, every file is whole and the next run succeeds',
  async (name) => {
    const { args, again = /$./, isFirstRun } = WRITERS[name];
    const user = await WRITERS[name].user();
    const [library, saved] = [join(scratch(), 'cut.so'), scratch()];
    execFileSync('cc', ['-shared', '-fPIC', '-o', library, join(root, 'test/stress/cut.c'), '-ldl']);
    if (!isFirstRun) await user.run(['token', 'create', 'first']);
    cpSync(user.userHome, saved, { recursive: true });
    const before = filesIn(saved);
    const cutAt = (at, env) => {
      rmSync(user.userHome, { recursive: true });
      cpSync(saved, user.userHome, { recursive: true });
      const cut = { LD_PRELOAD: library, CUT_FOLDER: user.userHome, CUT_AT: at, UV_USE_IO_URING: 0, ...env };
      return user.run(args.split(' '), { input: '', env: cut });
    };
    const whole = async () => {
      const { code, stderr } = await cutAt(0);
      expect(code, stderr).toBe(0);
      return { files: filesIn(user.userHome), changes: Number(/changes: (\d+)/.exec(stderr)[1]) };
    };
    const runs = [await whole(), await whole()];
    const after = runs.map(({ files }) => files);
    const moments = Array.from({ length: runs[1].changes }, (_, at) => at + 1);
    const length = Math.min(CUTS, moments.length);
    expect(length).toBeGreaterThan(0);
    console.log(`${name}: ${length} of ${moments.length} moments`);

    for (const at of fc.sample(fc.shuffledSubarray(moments, { minLength: length, maxLength: length }), 1)[0]) {
      for (const env of [{}, { CUT_FULL: 1 }]) {
        const { code, stdout, stderr } = await cutAt(at, env);
        const what = `${env.CUT_FULL ? 'full disk' : 'SIGKILL'} at change ${at}`;
        if (env.CUT_FULL && code !== 0) expect.soft(stdout + stderr, what).toMatch(/disk is full/);
        expect.soft(stderr, what).not.toMatch(/^\s+at .*:\d+/m);
        expect.soft([...damage(user, before, after)], what).toEqual([]);

        const next = await user.run(args.split(' '), { input: '' });
        if (next.code !== 0) expect.soft(next.stderr, `the run after ${what}`).toMatch(again);
        const files = filesIn(user.userHome);
        const isUnfinished = ([path, text]) => after[1].get(path) === text && files.get(path) !== text;
        const unfinished = [...after[0]].filter(isUnfinished).map(([path]) => path);
        // A draft goes with the next write of its file, which for a cache may be a later run's.
        const left = [...files.keys()].filter((path) => /\.tmp(\/|$)/.test(path) && !path.includes('/cache/'));
        expect
          .soft(
            [...unfinished.filter((path) => !/\/(logs|cache\/(servers|logins))\/|state\.db/.test(path)), ...left],
            `after ${what}`,
          )
          .toEqual([]);
      }
    }
  },
  CUTS * 60_000 + 120_000,
);
