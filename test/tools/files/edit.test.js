import { chmodSync, existsSync, lstatSync, readdirSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { KEY_BODY, PRIVATE_KEY, project, utf16 } from '../harness.js';

const replace = (path, old_string, new_string) => ['patch', { path, old_string, new_string }];
const v4a = (...lines) => [
  'patch',
  { mode: 'patch', patch: ['*** Begin Patch', ...lines, '*** End Patch'].join('\n') },
];

describe('planning an edit', () => {
  test('shows the difference and changes nothing until it runs', async () => {
    const { plan, at, read, events } = project();
    const planned = await plan('write_file', { path: 'new/a.txt', content: 'é\n' });
    const diff = '--- /dev/null\n+++ b/new/a.txt\n@@ -0,0 +1,1 @@\n+é\n';
    expect(planned.actions).toMatchObject([{ kind: 'write', path: at('new/a.txt'), given: at('new/a.txt'), diff }]);
    expect(existsSync(at('new'))).toBe(false);
    expect(JSON.parse((await planned.run()).content[0].text)).toEqual({ bytes_written: 3, dirs_created: true });
    expect(read('new/a.txt')).toBe('é\n');
    expect(events).toEqual([{ type: 'file_edit', callId: 'call', path: at('new/a.txt'), diff }]);
  });

  test('a dangling link is judged by where it leads, and stays a link', async () => {
    const { plan, at, userHome } = project();
    symlinkSync('../outside/new', at('link'));
    const planned = await plan('write_file', { path: 'link', content: 'x' });
    expect(planned.actions[0].path).toBe(join(userHome, 'outside/new'));
    await planned.run();
    expect([lstatSync(at('link')).isSymbolicLink(), statSync(at('link')).size]).toEqual([true, 1]);
  });

  test.each([
    ['the file changed', 'a', ({ at }) => writeFileSync(at('a'), 'two')],
    ['the file appeared', 'b', ({ at }) => writeFileSync(at('b'), 'theirs')],
    ['its folder became a link', 'sub/c', ({ at, userHome }) => symlinkSync(userHome, at('sub'))],
  ])('nothing is written if meanwhile %s', async (_what, path, meddle) => {
    const tools = project({ a: 'one' });
    await tools.run('read_file', { path: 'a' });
    const planned = await tools.plan('write_file', { path, content: 'ours' });
    meddle(tools);
    await expect(planned.run()).rejects.toMatchObject({ code: 'stale_plan' });
    expect(existsSync(tools.at(path)) && tools.read(path)).not.toBe('ours');
  });

  test('a patch goes on top of a change meanwhile only where it changes the very same lines', async () => {
    const { plan, at, read } = project({ a: 'one\ntwo\n' });
    const [first, second] = [await plan(...replace('a', 'one', '1')), await plan(...replace('a', 'two', '2'))];
    writeFileSync(at('a'), 'one\ntwo or three\n');
    await first.run();
    await expect(second.run()).rejects.toMatchObject({ code: 'stale_plan' });
    expect(read('a')).toBe('1\ntwo or three\n');
  });

  test('whether a patch fits is told only after the file has been judged as a read', async () => {
    const { plan, at } = project({ '.env': 'A=1\nA=1\n' });
    for (const guess of ['A=1', 'A=2']) {
      const planned = await plan(...replace('.env', guess, 'B'));
      expect(planned.actions.map(({ inSandbox, ...action }) => action)).toEqual(
        ['read', 'write'].map((kind) => ({ kind, path: at('.env'), given: at('.env') })),
      );
      await expect(planned.run()).rejects.toThrow(/nothing was changed/);
    }
  });
});

describe('a file keeps its form', () => {
  test.each([
    ['BOM and CRLF', (text) => Buffer.from(`\ufeff${text.replaceAll('\n', '\r\n')}`)],
    ['UTF-16', (text) => utf16(text)],
    ['big-endian UTF-16', (text) => utf16(text).swap16()],
  ])('%s, and its mode', async (_form, saved) => {
    const { call, at, read, work } = project({ a: saved('é\nb\n') });
    chmodSync(at('a'), 0o751);
    await call(...replace('a', 'é\nb', 'é\nc\nd'));
    expect(read('a', null)).toEqual(saved('é\nc\nd\n'));
    await call(...v4a('*** Update File: a', ' é', '-c', '+e'));
    expect(read('a', null)).toEqual(saved('é\ne\nd\n'));
    await call('read_file', { path: 'a' });
    await call('write_file', { path: 'a', content: 'è\n' });
    expect(read('a', null)).toEqual(saved('è\n'));
    expect([statSync(at('a')).mode & 0o777, readdirSync(work)]).toEqual([0o751, ['a']]);
  });

  test('mixed line endings stay as they are', async () => {
    const { call, read } = project({ a: 'a\nb\r\nc\r\nd\n' });
    await call(...replace('a', 'b\nc', 'x\ny'));
    expect(read('a')).toBe('a\nx\r\ny\r\nd\n');
  });

  test.each([
    [Buffer.from([97, 0, 0, 1]), /not a text file/],
    [Buffer.from('a é', 'latin1'), /not valid utf-8.*windows-1252/],
    [Buffer.alloc(11 << 20, 'a'), /10 MB/],
  ])('a patch that would damage it is refused (%#)', async (bytes, message) => {
    await expect(project({ a: bytes }).run(...replace('a', 'a', '€'))).rejects.toThrow(message);
  });
});

describe('V4A', () => {
  test('adds, updates, moves and deletes in one call', async () => {
    const { call, read, at, work } = project({ a: 'one\ntwo\n', run: 'x\n', gone: 'bye\n' });
    chmodSync(at('run'), 0o755);
    const result = await call(
      ...v4a(
        '*** Add File: d/new',
        '+hi',
        '*** Update File: a',
        '-two',
        '+2',
        '*** Delete File: gone',
        '*** Update File: run',
        '*** Move to: d/e/run',
        '-x',
        '+y',
      ),
    );
    expect(result).toMatchObject({
      files_created: ['d/new', 'd/e/run'],
      files_modified: ['a'],
      files_deleted: ['gone', 'run'],
    });
    expect(result.diff).toContain('--- a/a\n+++ b/a\n@@ -1,2 +1,2 @@\n one\n-two\n+2\n');
    expect([read('d/new'), read('d/e/run'), statSync(at('d/e/run')).mode & 0o777]).toEqual(['hi\n', 'y\n', 0o755]);
    expect(readdirSync(work).sort()).toEqual(['a', 'd']);
  });

  test.each([
    [['*** Update File: b', '-absent', '+x'], /Hunk 1 of b was not found/],
    [['*** Add File: b', '+x'], /already exists/],
    [['*** Move File: a -> b'], /already exists/],
    [['*** Delete File: link'], /is a link/],
    [['*** Delete File: absent'], /does not exist/],
    [['*** Add File: b/under-a-file', '+x'], /a file, not a folder/],
  ])('changes no file when a later part fails: %j', async (part, message) => {
    const { run, read, at } = project({ a: 'one\n', b: 'two\n' });
    symlinkSync('b', at('link'));
    await expect(run(...v4a('*** Update File: a', '-one', '+1', ...part))).rejects.toThrow(message);
    expect([read('a'), read('b')]).toEqual(['one\n', 'two\n']);
  });
});

describe('masked secrets', () => {
  const secrets = ['first-real-value', 'second-real-value'];
  const file = `a:\n  use: ${secrets[0]}\nb:\n  use: ${secrets[1]}\nport: 1\n${PRIVATE_KEY}\nend\n`;
  async function seen() {
    const tools = project({ conf: file }, { secrets });
    const shown = `${(await tools.call('read_file', { path: 'conf' })).content.replace(/^\d+\|/gm, '')}\n`;
    for (const secret of [...secrets, ...KEY_BODY]) expect(shown).not.toContain(secret);
    return { ...tools, shown, masks: shown.match(/\[REDACTED-\w+\]/g) };
  }

  test('survive when the file is written back as it was read', async () => {
    const { call, read, shown, events } = await seen();
    await call('write_file', { path: 'conf', content: shown.replace('port: 1', 'port: 2') });
    expect(read('conf')).toBe(file.replace('port: 1', 'port: 2'));
    expect(JSON.stringify(events)).not.toMatch(new RegExp([...secrets, ...KEY_BODY].join('|')));
  });

  test('follow their entries when those change places or names', async () => {
    const { call, read, masks } = await seen();
    await call('write_file', { path: 'conf', content: `b:\n  with: ${masks[1]}\nc:\n  use: ${masks[0]}\n` });
    expect(read('conf')).toBe(`b:\n  with: ${secrets[1]}\nc:\n  use: ${secrets[0]}\n`);
  });

  test.each([
    [(mask) => replace('conf', `use: ${mask}\nport: 1`, `use: ${mask}\nport: 2`)],
    [(mask) => v4a('*** Update File: conf', `   use: ${mask}`, '-port: 1', '+port: 2')],
  ])('survive a patch that quotes the mask (%#)', async (edit) => {
    const { call, read, masks } = await seen();
    expect((await call(...edit(masks[1]))).diff).not.toMatch(new RegExp([...secrets, ...KEY_BODY].join('|')));
    expect(read('conf')).toBe(file.replace('port: 1', 'port: 2'));
  });

  test.each([
    ['would copy', (shown, mask) => `${shown}c:\n  use: ${mask}\n`],
    ['has a real secret', (shown, mask) => shown.replace(mask, '[REDACTED]')],
    ['does not hold', (shown, mask) => shown.replace(mask, '[REDACTED-00000000]')],
    ['does not hold', (shown, mask) => shown.replace(mask, encodeURIComponent(mask))],
    ['unmasked', (shown) => shown.replace('-----BEGIN', '')],
  ])('the write is refused, saying "%s" (%#)', async (message, change) => {
    const { run, read, shown, masks } = await seen();
    await expect(run('write_file', { path: 'conf', content: change(shown, masks[0]) })).rejects.toThrow(message);
    expect(read('conf')).toBe(file);
  });

  test('never reach another file, nor does their mask', async () => {
    const { run, shown, masks } = await seen();
    await expect(run('write_file', { path: 'copy', content: shown })).rejects.toThrow('does not hold');
    await expect(run(...v4a('*** Add File: copy', `+${masks[0]}`))).rejects.toThrow('does not hold');
  });

  test('a file that really holds masks can be edited', async () => {
    const log = 'token=[REDACTED-0123abcd]\npassword: [REDACTED]\n';
    const { call, read } = project({ log });
    await call('read_file', { path: 'log' });
    await call('write_file', { path: 'log', content: log + log });
    expect(read('log')).toBe(log + log);
  });

  test('the mask can be written as plain text, with a warning', async () => {
    const { call, read } = await seen();
    const { warning } = await call(...replace('conf', 'port: 1', 'port: 1\n# logs show [REDACTED]'));
    expect([warning, read('conf')]).toEqual([
      expect.stringContaining('literal'),
      file.replace('port: 1', '$&\n# logs show [REDACTED]'),
    ]);
  });
});
