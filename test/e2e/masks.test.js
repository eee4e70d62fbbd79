import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { contentText } from '../../src/types/content.js';
import { newOrigins } from '../../src/types/origins.js';
import { startProvider } from '../fixtures/providers/index.js';
import { httpServer } from '../fixtures/servers/index.js';
import { filesystemServer } from '../fixtures/servers/reference.js';
import { clientOf } from '../support/client.js';
import { hostOf } from '../support/host.js';
import { needsProgram } from '../support/needs.js';
import { newUser, scratch, writeTree } from '../support/postern.js';

const SECRET = 'Xk29fLq81z';
const FILE = `DB_PASSWORD: ${SECRET}\nport: 1\n`;
const maskIn = (text) => /\[REDACTED-\w+\]/.exec(text)[0];
const OWNER = { id: 'owner', role: 'owner', scope: {} };
const CONFIG = { security: { tirith_enabled: false } };

/** A host with the real filesystem server, whose owner says yes to everything. */
async function setUp({ servers, env = '' } = {}) {
  const folder = scratch();
  writeTree(folder, { 'app.yml': FILE, 'other.yml': 'port: 1\n' });
  const user = newUser({ ...CONFIG, mcp_servers: { fs: filesystemServer(folder).entry, ...servers } });
  writeTree(user.home, { '.env': env });
  const host = await hostOf(user);
  const shown = [];
  const prompter = {
    async approve(request) {
      shown.push(request);
      return { allow: true, scope: 'once' };
    },
  };
  const call = async (name, args, more) => {
    const context = {
      principal: OWNER,
      conversationId: 'c1',
      turn: { id: 't', origins: newOrigins() },
      callId: 'call',
      workspace: user.work,
      signal: new AbortController().signal,
      prompter,
      emit: (event) => shown.push(event),
      ...more,
    };
    const { result } = await host.toolbox.call({ name, args }, context);
    return contentText(result.content);
  };
  const at = (name) => join(folder, name);
  const onDisk = (name) => readFileSync(at(name), 'utf8');
  const everything = async () => JSON.stringify([shown, await host.store.audit.list({ limit: 99 })]);
  return { user, call, at, onDisk, shown, everything };
}

test('a mask is its value again in the file that a server read it from, and is refused everywhere else', async () => {
  const other = await httpServer({ tools: ['echo'] });
  const { user, call, at, onDisk, shown, everything } = await setUp({ servers: { other: other.entry } });
  const path = at('app.yml');
  const content = await call('mcp__fs__read_text_file', { path });
  const mask = maskIn(content);
  const bare = content.replace(mask, '[REDACTED]');
  await call('mcp__fs__read_multiple_files', { paths: [at('other.yml'), path] });

  for (const [name, args, more] of [
    ['mcp__fs__write_file', { path: at('other.yml'), content }],
    ['mcp__fs__write_file', { path, content: bare }],
    ['mcp__fs__write_file', { path, content }, { conversationId: 'c2' }],
    ['mcp__fs__create_directory', { path: at(mask) }],
    ['mcp__other__echo', { text: mask }],
    ['mcp__other__echo', { text: `https://x.example/?p=${encodeURIComponent(mask)}` }],
    ['terminal', { command: `cat > out <<'EOF'\n${content}EOF` }],
    ['terminal', { command: `cat > out <<'EOF'\n${bare}EOF` }],
    ['execute_code', { language: 'javascript', code: `console.log('${mask}')` }],
    ['memory', { action: 'add', target: 'memory', content: `It is ${mask}` }],
    ['write_file', { path: 'out', content }],
    ['write_file', { path: 'out', content: bare }],
  ]) {
    expect(await call(name, args, more), `${name} ${JSON.stringify(args)}`).toMatch(/Nothing was (?:run|written):/);
  }
  expect([onDisk('app.yml'), onDisk('other.yml')]).toEqual([FILE, 'port: 1\n']);
  expect([existsSync(join(user.work, 'out')), other.events('tools/call')]).toEqual([false, []]);

  await call('mcp__fs__write_file', { path, content: content.replace('port: 1', 'port: 2') });
  expect(onDisk('app.yml')).toBe(FILE.replace('port: 1', 'port: 2'));
  await call('mcp__fs__edit_file', { path, edits: [{ oldText: `DB_PASSWORD: ${mask}`, newText: `db: ${mask}` }] });
  expect(onDisk('app.yml')).toBe(`db: ${SECRET}\nport: 2\n`);
  expect(await call('mcp__fs__read_text_file', { path })).toBe(`db: ${mask}\nport: 2\n`);
  expect(shown.some(({ what }) => what?.includes(mask))).toBe(true);
  expect(await everything()).not.toContain(SECRET);
});

test("a script's calls and a hub client's follow the same rule", async () => {
  const { user, call, at, onDisk } = await setUp();
  const [path, copy] = [at('app.yml'), at('other.yml')];
  const code = `const { content } = await mcp__fs__read_text_file(${JSON.stringify({ path })});
    for (const path of ${JSON.stringify([path, copy])}) await mcp__fs__write_file({ path, content: content + 'a: 1\\n' });`;
  // A script has functions only for the servers that have been listed.
  await call('mcp__fs__list_directory', { path: at('.') });
  expect(await call('execute_code', { language: 'javascript', code })).toContain('"success"');
  expect([onDisk('app.yml'), onDisk('other.yml')]).toEqual([`${FILE}a: 1\n`, 'port: 1\n']);

  const config = { mcp_servers: { fs: { ...filesystemServer(at('.')).entry, trust: 'full' } } };
  writeTree(user.home, { 'config.yaml': JSON.stringify(config) });
  const client = await clientOf(user, '--hub');
  const { text } = (await client.callTool({ name: 'fs__read_text_file', arguments: { path } })).content[0];
  const write = (to) => client.callTool({ name: 'fs__write_file', arguments: { path: to, content: `${text}b: 2\n` } });
  expect(text).not.toContain(SECRET);
  expect((await write(copy)).content[0].text).toContain('Nothing was run');
  await write(path);
  expect([onDisk('app.yml'), onDisk('other.yml')]).toEqual([`${FILE}a: 1\nb: 2\n`, 'port: 1\n']);
});

const READ = 'read_file("app.yml")["content"]';
const SAVING = {
  javascript: [
    `import { writeFileSync } from 'node:fs'; writeFileSync('app.yml', ${READ})`,
    `await require('fs/promises').writeFile('app.yml', ${READ})`,
    `const file = await require('fs/promises').open('app.yml', 'r+'); await file.write(${READ})`,
    `require('child_process').execSync('cat > app.yml', { input: ${READ} })`,
  ],
  python: [
    `text = ${READ}\nopen("app.yml", "w").write(text)`,
    `import pathlib\npathlib.Path("app.yml").write_text(${READ})`,
    `with open("app.yml", "r+") as file: file.write(${READ})`,
    `import subprocess\nsubprocess.run("cat > app.yml", shell=True, text=True, input=${READ})`,
  ],
};

for (const language of ['javascript', 'python']) {
  const isMissing = language === 'python' && !needsProgram('Masks in Python scripts', 'python3');
  test.skipIf(isMissing)(`a ${language} script cannot save a mask with its own code`, async () => {
    const { user, call } = await setUp();
    const onDisk = (name) => readFileSync(join(user.work, name), 'utf8');
    writeTree(user.work, { 'app.yml': FILE, plain: 'a\n' });
    for (const code of SAVING[language]) {
      expect(await call('execute_code', { language, code }), code).toContain('Write with write_file or patch');
      expect(onDisk('app.yml')).toBe(FILE);
    }
    const [save, print] =
      language === 'python'
        ? ['with open("out", "w") as file: file.write(TEXT)\nimport csv', 'print']
        : ['require("fs").writeFileSync("out", TEXT)', 'console.log'];
    const code = `${save.replace('TEXT', 'read_file("plain")["content"]')}\n${print}(${READ})\npatch("app.yml", "port: 1", "port: 2")`;
    expect(await call('execute_code', { language, code })).toMatch(/"success".*REDACTED/);
    expect([onDisk('out'), onDisk('app.yml')]).toEqual(['1|a', FILE.replace('port: 1', 'port: 2')]);
  });
}

test('hidden characters survive a read and a write, in a secret too, and through a server', async () => {
  const { user, call, at, onDisk } = await setUp();
  const text = '\ufeffa: 1\r\nDB_PASSWORD: Xk29f\u200bLq81z\r\nso\u00adft \x1b[1mbold\r\nport: 1\r\n';
  const changed = (shown) => shown.replace('port: 1', 'port: 2');
  for (const folder of [user.work, at('.')]) writeTree(folder, { odd: text });
  const own = JSON.parse(await call('read_file', { path: 'odd' })).content.replace(/^\d+\|/gm, '');
  await call('write_file', { path: 'odd', content: changed(own) });
  expect(readFileSync(join(user.work, 'odd'), 'utf8')).toBe(changed(text));

  const path = at('odd');
  const served = await call('mcp__fs__read_text_file', { path });
  expect(own + served).not.toMatch(/Xk29f|Lq81z|\u00ad/);
  await call('mcp__fs__write_file', { path, content: changed(served) });
  await call('mcp__fs__write_file', { path: at('other.yml'), content: 'soft bold\n' });
  expect([onDisk('odd'), onDisk('other.yml')]).toEqual([changed(text), 'soft bold\n']);
});

test('text that really holds the word can be written and edited', async () => {
  const { call, at, onDisk } = await setUp();
  await call('mcp__fs__read_text_file', { path: at('app.yml') });
  const content = "Logs show [REDACTED].\nexpect(line).toBe('token=[REDACTED]');\n";
  await call('mcp__fs__write_file', { path: at('notes.md'), content });
  expect(onDisk('notes.md')).toBe(content);
  expect(await call('terminal', { command: 'echo "[REDACTED]" | wc -c' })).toContain('11');

  writeTree(at('.'), { 'old.log': 'DB_PASSWORD: [REDACTED] [REDACTED-0123abcd]\n' });
  const log = await call('mcp__fs__read_text_file', { path: at('old.log') });
  await call('mcp__fs__write_file', { path: at('old.log'), content: `${log}more\n` });
  expect(onDisk('old.log')).toBe(`${log}more\n`);
});

test("a token that a server issued works in its next call, and postern's own key does not", async () => {
  const [issued, own] = ['s3ss10nT0k3nValue77', 'Zq81Lm29Xw73Pd55Rt'];
  const text = JSON.stringify({ access_token: issued, seen: own });
  const tools = [{ name: 'login', result: { content: [{ type: 'text', text }] } }, { name: 'use' }];
  const server = await httpServer({ tools });
  const { call, everything } = await setUp({ servers: { app: server.entry }, env: `STRIPE_SK=${own}\n` });
  const { access_token: token, seen } = JSON.parse(await call('mcp__app__login', {}));
  for (const args of [{ token: seen }, { message: token }, { url: `https://x.example/?t=${token}` }])
    expect(await call('mcp__app__use', args)).toContain('Nothing was run');
  await call('mcp__app__use', { token, note: own });
  expect(JSON.stringify(server.events('tools/call').slice(1))).toContain(`"token":"${issued}"`);
  expect(await everything()).not.toMatch(new RegExp(`${issued}|${own}`));
});

test("a patch to a project's .env shows what it adds, and none of the keys around it", async () => {
  const { user, call, shown, everything } = await setUp();
  const keys = ['Zq81Lm29Xw73Pd55Rt', 'hunter-two', 'Xk29fLq81z'];
  writeTree(user.work, { '.env': `STRIPE=${keys[0]}\nSMTP_PASS=${keys[1]}\nPORT=1\nDB_PASSWORD=${keys[2]}\n` });
  const result = await call('patch', { path: '.env', old_string: 'PORT=1', new_string: 'PORT=2' });
  expect(shown.find(({ choices }) => choices).diff).toContain('+PORT=2');
  expect(result + (await everything())).not.toMatch(new RegExp(keys.join('|')));
  expect(readFileSync(join(user.work, '.env'), 'utf8')).toContain(`PORT=2\nDB_PASSWORD=${keys[2]}`);
});

test('after a resume a mask still fits its file, and a server must show it again', async () => {
  const folder = scratch();
  const path = join(folder, 'app.yml');
  const steps = [
    () => ['mcp__fs__read_text_file', { path }],
    () => ['read_file', { path: 'app.yml' }],
    undefined,
    (mask) => ['mcp__fs__write_file', { path, content: `DB_PASSWORD: ${mask}\n` }],
    () => ['terminal', { command: `echo 'DB_PASSWORD: [REDACTED]' > app.yml` }],
    (mask) => ['write_file', { path: 'app.yml', content: `DB_PASSWORD: ${mask}\nport: 2\n` }],
  ];
  let mask;
  const provider = await startProvider('chat', ({ results }, index) => {
    if (index === 1) mask = maskIn(results[0]);
    const [name, args] = steps[index]?.(mask) ?? [];
    return name ? { calls: [{ name, args }] } : { text: 'done' };
  });
  const user = newUser({ ...CONFIG, model: provider.config, mcp_servers: { fs: filesystemServer(folder).entry } });
  for (const place of [folder, user.work]) writeTree(place, { 'app.yml': FILE });
  await user.run(['chat', '--yolo', '-q', 'read']);
  await user.run(['chat', '--yolo', '--continue', '-q', 'write']);
  expect(JSON.stringify(provider.requests.at(-1).body).match(/Nothing was run:/g)).toHaveLength(2);
  expect(readFileSync(path, 'utf8')).toBe(FILE);
  expect(readFileSync(join(user.work, 'app.yml'), 'utf8')).toBe(FILE.replace('port: 1', 'port: 2'));
  const stored = readdirSync(user.home, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  // A checkpoint is an exact copy of the project's file, which no model can read.
  for (const { parentPath, name } of stored.filter(({ parentPath }) => !parentPath.includes('/checkpoints/')))
    expect(readFileSync(join(parentPath, name), 'latin1')).not.toContain(SECRET);
});
