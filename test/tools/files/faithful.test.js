// An edit changes only what was asked. These calls go through the real toolbox, which strips and shortens results.

import { linkSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import fc from 'fast-check';
import iconv from 'iconv-lite';
import { describe, expect, test } from 'vitest';
import { newOrigins } from '../../../src/types/origins.js';
import { hostOf } from '../../support/host.js';
import { newUser } from '../../support/postern.js';

const hex = (text) => Buffer.from(text, 'hex');
const joined = (...parts) => Buffer.concat(parts.map((part) => Buffer.from(part)));
const linesIn = ({ content }) => content.split('\n').map((line) => line.replace(/^\d+\|/, ''));
const v4a = (...lines) => ({ mode: 'patch', patch: lines.join('\n') });

async function toolsOf(config = {}, user = newUser({ approvals: { mode: 'off' }, ...config })) {
  const { toolbox } = await hostOf(user);
  const call = async (name, args, who) => {
    const { outcome, result } = await toolbox.call(
      { name, args },
      {
        principal: { id: 'owner', role: 'owner', scope: {} },
        conversationId: 'c1',
        turn: { id: 't1', origins: newOrigins() },
        callId: 'call',
        workspace: user.work,
        signal: new AbortController().signal,
        emit() {},
        ...who,
      },
    );
    const { text } = result.content[0];
    return outcome === 'ok' && !text.includes('[Result cut') ? JSON.parse(text) : { error: text };
  };
  const at = (name) => join(user.work, name);
  return {
    user,
    call,
    at,
    save: (bytes, name = 'a') => writeFileSync(at(name), bytes),
    bytes: (name = 'a') => readFileSync(at(name)),
    read: (args, who) => call('read_file', { path: 'a', ...args }, who),
    write: (content, args, who) => call('write_file', { path: 'a', content, ...args }, who),
    patch: (old_string, new_string, args) => call('patch', { path: 'a', old_string, new_string, ...args }),
  };
}

describe('a write needs the file to be as it was last seen', () => {
  test('not unread, and not changed since, also in another host', async () => {
    const { user, save, read, write, bytes } = await toolsOf();
    save('one\n');
    expect((await write('x\n')).error).toMatch(/have not read it.*read_file/);
    await read();
    const resumed = await toolsOf({}, user);
    expect((await resumed.write('two\n', {}, { conversationId: 'c2' })).error).toMatch(/have not read it/);
    expect((await resumed.write('two\n')).error).toBeUndefined();
    expect((await write('three\n')).error).toBeUndefined();
    save('THREE\n');
    expect((await resumed.write('x\n')).error).toMatch(/changed since you read it.*Read it again/);
    expect(String(bytes())).toBe('THREE\n');
  });

  test('pages add up, as long as they are of one version', async () => {
    const { save, read, write } = await toolsOf();
    save('1\n2\n3\n');
    await read({ limit: 1 });
    await read({ offset: 3 });
    expect((await write('x\n')).error).toMatch(/only a part of a: line 2/);
    save('I\n2\n3\n');
    await read({ offset: 2 });
    expect((await write('x\n')).error).toMatch(/only a part of a: line 1/);
    await read({ limit: 1 });
    expect((await write('x\n')).error).toBeUndefined();
  });

  test("a patch keeps a file known, and does not make someone else's change known", async () => {
    const { save, read, write, patch, call, bytes } = await toolsOf();
    save('a\nb\n');
    await read();
    await patch('a', 'A');
    expect((await write('a\nb\n')).error).toBeUndefined();
    save('a\nb\ntheirs\n');
    await patch('a', 'A');
    expect((await write('x\n')).error).toMatch(/changed since/);
    expect((await call('patch', v4a('*** Delete File: a'))).error).toMatch(/changed since/);
    expect(String(bytes())).toBe('A\nb\ntheirs\n');
  });

  test('neither moving a file nor deleting and adding it gets round that, but deleting it first does', async () => {
    const { save, write, call } = await toolsOf();
    save('unread\n', 'b');
    await call('patch', v4a('*** Move File: b -> a'));
    expect((await write('x\n')).error).toMatch(/have not read it/);
    expect((await call('patch', v4a('*** Delete File: a', '*** Add File: a', '+x'))).error).toMatch(/have not read it/);
    await call('patch', v4a('*** Delete File: a'));
    expect((await write('x\n')).bytes_written).toBe(2);
  });

  test('sub-agents and scripts see for themselves', async () => {
    const { save, read, write, call, bytes } = await toolsOf();
    const script = async (code) => (await call('execute_code', { language: 'javascript', code })).output;
    const rewrite = 'console.log(JSON.stringify(await write_file("a", "script\\n")))';
    save('one\n');
    await read();
    expect(await script(rewrite)).toContain('bytes_written');
    expect((await write('model\n')).error).toBeUndefined();
    save('theirs\n');
    expect(await script(rewrite)).toContain('changed since');
    expect(await script(`await read_file("a"); ${rewrite}`)).toContain('bytes_written');
    await read({}, { subAgentId: 's' });
    expect((await write('x\n')).error).toMatch(/changed since/);
    await write('sub\n', {}, { subAgentId: 's' });
    expect((await write('x\n')).error).toMatch(/changed since/);
    expect(String(bytes())).toBe('sub\n');
  });

  test.each([
    [{}, 4000],
    [{ tools: { max_result_chars: 1000 } }, 1500],
  ])('a line that was cut is never saved so (%j)', async (config, length) => {
    const { save, read, write, patch, bytes } = await toolsOf(config);
    const long = 'word '.repeat(length / 5);
    save(`${long}end`);
    const page = await read();
    expect(page.truncated).toBe(true);
    expect((await write(linesIn(page)[0])).error).toMatch(/line 1 was cut.*patch/);
    await patch('end', 'END');
    expect(String(bytes())).toBe(`${long}END`);
    if (length > 2000) expect((await write(linesIn(page)[0], { path: 'copy' })).error).toMatch(/read_file cut/);
  });
});

describe('what a read does not show', () => {
  test.each([
    ['co\u00adoperate \ufeffnow\nb\n', 'we cooperate now!\nB\n', 'we co\u00adoperate \ufeffnow!\nB\n'],
    ['a\r\nb\nc\r\nd', 'a\nB\nc\nnew\nd\n', 'a\r\nB\nc\r\nnew\r\nd'],
    ['a\n\n', 'A\n', 'A\n\n'],
    ['x\u200by\n1\n2\n', '1\n2\nxy\n', '1\n2\nx\u200by\n'],
    ['a\x9bbc\x1b[0m\nd\n', 'abc\x1b[0m\nD\n', 'a\x9bbc\x1b[0m\nD\n'],
    ['x\u200by\n1\n', 'x\u200by\n2\n', 'x\u200by\n2\n'],
  ])('%j written back as %j', async (before, content, after) => {
    const { save, read, write, bytes } = await toolsOf();
    save(before);
    await read();
    await write(content);
    expect(String(bytes())).toBe(after);
  });

  test('a hidden character is named, and goes only when it is quoted', async () => {
    const { save, read, patch, bytes } = await toolsOf();
    save('say co\u00adop now\n');
    expect((await read()).hint).toContain('<U+00AD> at column 7 of line 1');
    expect((await patch('coop', 'XY')).error).toMatch(/U\+00AD.*quote/);
    await patch('co\u00adop', 'coop');
    expect(String(bytes())).toBe('say coop now\n');
  });

  test('a huge line with one is refused', async () => {
    const { save, patch } = await toolsOf();
    save(`old\u00ad${' x'.repeat(300_000)}`);
    expect((await patch('old', 'new')).error).toMatch(/too long.*terminal/);
  });

  test("a model's own file is written exactly as it gives it", async () => {
    const { write, bytes } = await toolsOf();
    for (const content of ['a\u00adb\n', 'ab', 'a\0b\n', '']) {
      await write(content);
      expect(String(bytes())).toBe(content);
    }
  });

  test('for any bytes: read, change one line, write or patch, and the rest is identical or the call is refused', async () => {
    const { save, read, write, patch, call, bytes } = await toolsOf();
    const odd = [
      '\u00ad',
      '\ufeff',
      '\u200b',
      '\u200d',
      '\u202e',
      '\x85',
      '\x9b',
      '\x7f',
      '\x1b[1m',
      '\x07',
      '\r',
      '\u{e0041}',
    ];
    const text = fc.constantFrom('a', 'b', 'word', ' ', '\t', '"', '\\', 'é', '日', '😀', '\ufffd', ...odd);
    const piece = (encode, strays) =>
      fc.oneof({ weight: 12, arbitrary: text.map(encode) }, { weight: 1, arbitrary: strays });
    const anyBytes = fc.uint8Array({ minLength: 1, maxLength: 3 }).filter((some) => !some.includes(10));
    const utf8 = (part) => Buffer.from(part);
    const utf16 = (part) => Buffer.from(part, 'utf16le');
    const legacy = (encoding) => ({ encoding, encode: (part) => iconv.encode(part, encoding), strays: anyBytes });
    const forms = [
      { encode: utf8, strays: fc.constantFrom(utf8('x '.repeat(1500)), utf8('x')) },
      { encode: utf8, strays: anyBytes },
      { encode: utf8, strays: anyBytes, encoding: 'utf-8', bom: '\ufeff' },
      { encode: utf16, strays: fc.constantFrom(hex('00d8'), hex('410a'), hex('0041')), bom: '\ufeff' },
      legacy('windows-1252'),
      legacy('gbk'),
      { ...legacy('shift_jis'), strays: fc.oneof(anyBytes, fc.constantFrom(hex('ed40'), hex('8790'))) },
    ];
    const files = fc.constantFrom(...forms).chain((form) => {
      const body = fc.array(piece(form.encode, form.strays), { maxLength: 5 }).map((parts) => joined(...parts));
      const line = fc.tuple(body, fc.constantFrom('\n', '\n', '\r\n'));
      return fc.tuple(fc.constant(form), fc.array(line, { minLength: 1, maxLength: 6 }), fc.boolean());
    });
    const ways = fc.constantFrom('write', 'write and end', 'replace', 'v4a');
    let made = 0;
    await fc.assert(
      fc.asyncProperty(files, fc.nat(), ways, async ([{ encode, encoding, bom = '' }, lines, isEnded], pick, way) => {
        const index = pick % lines.length;
        const fileWith = (mark) =>
          joined(
            encode(bom),
            ...lines.flatMap(([body, ending], at) => [
              encode(at === index ? mark : ''),
              body,
              encode(isEnded || at < lines.length - 1 ? ending : ''),
            ]),
          );
        save(fileWith('<OLD> '));
        const page = await read({ encoding });
        const shown = page.is_binary ? [] : linesIn(page);
        const content = shown.join('\n').replace('<OLD>', '<NEW>');
        const quoted = shown[index] ?? '';
        const hunk = v4a('*** Update File: a', `-${quoted}`, `+${quoted.replace('<OLD>', '<NEW>')}`);
        // The format of a patch cannot hold a line that ends in a CR.
        const { error } = await (way.startsWith('write')
          ? write(way === 'write' ? content : `${content}\n`, { encoding })
          : way === 'replace' || quoted.endsWith('\r')
            ? patch('<OLD>', '<NEW>', { encoding })
            : call('patch', { ...hunk, encoding }));
        if (error) expect(error).toMatch(/patch|encoding|terminal|Read/);
        else made++;
        expect(bytes().toString('hex')).toBe(fileWith(error ? '<OLD> ' : '<NEW> ').toString('hex'));
      }),
      { numRuns: Number(process.env.STRESS_EDITS ?? 200) },
    );
    expect(made).toBeGreaterThan(140);
  }, 120_000);
});

describe('encodings', () => {
  test.each([
    ['windows-1252', '€5,pages 10–20', 'Größe'],
    ['gbk', '价格：五元', '尺寸'],
    ['Shift-JIS', '表示ソフト', '大きさ'],
    ['utf-16le', 'café', '😀'],
  ])('%s is named as the way on, and then reads and edits exactly', async (encoding, text, more) => {
    const { save, read, write, patch, call, bytes } = await toolsOf();
    save(iconv.encode(`${text}\r\nsize\r\n`, encoding));
    expect((await read()).hint).toMatch(/encoding/);
    expect((await patch('size', more)).error).toMatch(/encoding/);
    expect((await read({ encoding })).content).toBe(`1|${text}\n2|size`);
    expect((await write(`${text}\nx\n`)).error).toMatch(/encoding/);
    await patch('size', more, { encoding });
    await write(`${text}!\n${more}\n`, { encoding });
    expect(bytes()).toEqual(iconv.encode(`${text}!\r\n${more}\r\n`, encoding));
    expect((await call('search_files', { pattern: more, encoding })).total_count).toBe(1);
  });

  test.each(['latin1', 'ISO-8859-1'])('%s is read as Windows-1252', async (encoding) => {
    const { save, read } = await toolsOf();
    save(hex('803596fc'));
    expect((await read({ encoding })).content).toBe('1|€5–ü');
  });

  test('bytes that the codec would write otherwise stay, also in the changed line', async () => {
    const { save, patch, bytes } = await toolsOf();
    const file = (word) => joined(word, hex('ed40'), word, hex('8790'), '\n', hex('ed40'));
    save(file('old'));
    await patch('old', 'new', { encoding: 'shift_jis', replace_all: true });
    expect(bytes()).toEqual(file('new'));
  });

  test('a stray byte in UTF-8 is shown, named and kept', async () => {
    const { save, read, patch, bytes } = await toolsOf();
    save(joined('é\nsize ', hex('ff'), '\n'));
    expect(await read()).toMatchObject({
      content: '1|é\n2|size \ufffd',
      hint: expect.stringMatching(/utf-8: from line 2/),
    });
    expect((await patch('size', 'Größe')).error).toContain('encoding=utf-8');
    await patch('size', 'Größe', { encoding: 'utf-8' });
    expect(bytes()).toEqual(joined('é\nGröße ', hex('ff'), '\n'));
  });

  test.each([
    ['windows-1252', /has no "日"/],
    ['klingon', /no encoding "klingon"/],
    ['base64', /no encoding/],
  ])('what %s cannot hold is refused', async (encoding, message) => {
    expect((await (await toolsOf()).write('日', { encoding })).error).toMatch(message);
  });
});

describe('names', () => {
  test.each([
    ['Shot 9.41\u202fAM.txt', 'Shot 9.41 AM.txt'],
    ['Mu\u0308ller/it’s\u00a0a', "Müller/it's a"],
  ])('%j is read and written as %j', async (real, path) => {
    const { at, save, read, write, bytes } = await toolsOf();
    mkdirSync(dirname(at(real)), { recursive: true });
    save('old\n', real);
    expect((await read({ path })).content).toBe('1|old');
    await write('new\n', { path });
    expect([String(bytes(real)), readdirSync(dirname(at(real))).length]).toEqual(['new\n', 1]);
  });

  test('of two look-alikes neither is taken, and a file can be given its plain name', async () => {
    const { save, read, call, bytes } = await toolsOf();
    save('1', 'a\u202fb');
    save('2', 'a\u00a0b');
    expect((await read({ path: 'a b' })).error).toMatch(/Did you mean a<U\+(202F|00A0)>b/);
    await call('patch', v4a('*** Move File: a\u202fb -> a b'));
    expect(String(bytes('a b'))).toBe('1');
  });

  test('the note of an edit under way is out of reach', async () => {
    const { user, read, write } = await toolsOf();
    const path = join(user.home, 'edits', 'local');
    for (const { error } of [await read({ path }), await write('x', { path })])
      expect(error).toMatch(/own secrets or records/);
  });

  test('an edit asks where a hard link may be outside the project, and is judged by each name inside', async () => {
    const { user, at, save, patch, bytes, call } = await toolsOf({}, newUser({}));
    for (const name of ['a', 'b', 'c']) save('one\n', name);
    linkSync(at('a'), join(user.userHome, 'stored'));
    linkSync(at('b'), at('twin'));
    linkSync(at('c'), at('AGENTS.md'));
    const edit = (path) => call('patch', { path, old_string: 'one', new_string: '1' });
    expect((await patch('one', '1')).error).toContain('[hard-link]');
    expect((await edit('c')).error).toContain('needs approval');
    await edit('b');
    expect(['a', 'twin', 'c'].map((name) => String(bytes(name)))).toEqual(['one\n', '1\n', 'one\n']);
  });

  test('hard links stay joined', async () => {
    const { at, save, patch, call, bytes } = await toolsOf();
    save('one\ntwo\n');
    linkSync(at('a'), at('b'));
    await patch('one', '1');
    const both = v4a('*** Update File: a', '-1', '+I', '*** Update File: b', '-two', '+II');
    expect((await call('patch', both)).error).toMatch(/hard links to one file/);
    expect((await call('patch', v4a('*** Move File: a -> c'))).error).toMatch(/hard links/);
    expect(String(bytes('b'))).toBe('1\ntwo\n');
  });
});
