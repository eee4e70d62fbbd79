import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { lstatSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { buildSync } from 'esbuild';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { parse, parseDocument, stringify } from 'yaml';
import { TextDraft } from '../../src/config/draft.js';
import { editConfig } from '../../src/config/edit.js';
import { root } from '../support/needs.js';
import { scratch } from '../support/postern.js';

function edited(text, change) {
  const draft = new TextDraft(text, 'config.yaml');
  change(draft);
  return draft.text;
}

function saved(content) {
  const file = join(scratch(), 'config.yaml');
  writeFileSync(file, content);
  return file;
}

describe('an edit changes only its own lines', () => {
  test.each([
    ['a: 1   # one\nb: 2\n', 'set', ['a'], 5, 'a: 5   # one\nb: 2\n'],
    ["a: 'x'\n", 'set', ['a'], "it's", "a: 'it''s'\n"],
    ['a: "x"\n', 'set', ['a'], 'y', 'a: "y"\n'],
    ['a: x\n', 'set', ['a'], 'off', 'a: "off"\n'],
    ['a: x\n', 'set', ['a'], '007', 'a: "007"\n'],
    ['a: # soon\nb: 1\n', 'set', ['a', 'x'], 1, 'a: # soon\n  x: 1\nb: 1\n'],
    ['a: {} # none\n', 'set', ['a', 'x', 'y'], [1], 'a: # none\n  x:\n    y:\n      - 1\n'],
    ['a:\n    x: 1\n\n# b\nb: 1', 'set', ['a', 'y', 'z'], 2, 'a:\n    x: 1\n    y:\n        z: 2\n\n# b\nb: 1'],
    ['a:\n  x: 1\n  # y: 2\n', 'set', ['b'], 1, 'a:\n  x: 1\n  # y: 2\nb: 1\n'],
    ['a: 1\r\n', 'set', ['b', 'c'], 2, 'a: 1\r\nb:\r\n  c: 2\r\n'],
    ['# only a comment', 'set', ['a'], 1, '# only a comment\na: 1\n'],
    ['---\n', 'set', ['a'], 1, '---\na: 1\n'],
    ['a: |\n  text\nb: 1\n', 'set', ['a'], 'x', 'a: x\nb: 1\n'],
    ['a: {x: 1}\n', 'set', ['a', 'y'], '${Y}', 'a: {x: 1, y: "${Y}"}\n'],
    ['model: small\n', 'set', ['model', 'provider'], 'local', 'model:\n  default: small\n  provider: local\n'],
    ['a:\n  x: 007 # keep\n  y: 1\n', 'set', ['a'], { x: 7, z: 2 }, 'a:\n  x: 007 # keep\n  z: 2\n'],
    ['a:\n- x # keep\n- y\n', 'set', ['a'], ['x', 'z', 'w'], 'a:\n- x # keep\n- z\n- w\n'],
    ['a:\n- x # 1\n- y # 2\n', 'set', ['a'], ['x', 'n', 'y'], 'a:\n- x # 1\n- n\n- y # 2\n'],
    ['a:\n  - x # 1\n  - y # 2\n', 'set', ['a'], ['y'], 'a:\n  # 1\n  - y # 2\n'],
    ['a: # 0\n  # 1\n  - x # 2\nb: 1\n', 'set', ['a'], [], 'a: [] # 0\n# 1\n# 2\nb: 1\n'],
    ['a: [\n  x, # 1\n]', 'set', ['a'], 'y', 'a: y\n# 1\n'],
    ['a: |\n  x\nb: # 0\r\n  c: "#" # 1\n', 'set', ['b'], undefined, 'a: |\n  x\n# 0\n# 1\n'],
    ['a:\n  # 1\n  - x # 2\n', 'delete', ['a', 0], undefined, 'a: []\n# 1\n'],
    ['a: [x, y]\n', 'append', ['a'], 'z', 'a: [x, y, z]\n'],
    ['a: [\n  x, # one\n]\n', 'append', ['a'], 'y', 'a: [\n  x, # one\n  y,\n]\n'],
    ['a: x\n', 'append', ['a'], { b: 1, c: 2 }, 'a:\n  - x\n  - b: 1\n    c: 2\n'],
    ['# a\na:\n  x: 1 # x\n# b\nb: 1\n', 'delete', ['a'], undefined, '# a\n# b\nb: 1\n'],
    ['a: # list\n  - x\n', 'delete', ['a', 0], undefined, 'a: [] # list\n'],
    ['a:\n  - x: 1\n    y: 2\n', 'delete', ['a', 0, 'x'], undefined, 'a:\n  - y: 2\n'],
    ['a: [x, y, z]\n', 'delete', ['a', 2], undefined, 'a: [x, y]\n'],
    ['{\n\t"a": 1\n}', 'set', ['b', 'c'], 'd', '{\n\t"a": 1,\n\t"b": {\n\t\t"c": "d"\n\t}\n}'],
    ['{\n  "a": 1,\n  "b": 2\n}\n', 'delete', ['b'], undefined, '{\n  "a": 1\n}\n'],
    ['a: &s {x: 1.10}\nb: *s\n', 'set', ['b', 'y'], 2, 'a: &s {x: 1.10}\nb:\n  x: 1.10\n  y: 2\n'],
    ['a: &s {x: 1}\nb:\n  <<: *s\n', 'set', ['b', 'x'], 2, 'a: &s {x: 1}\nb:\n  <<: *s\n  x: 2\n'],
    [
      'a: &s {x: 1}\nb:\n  <<: *s\n  y: 1\n',
      'delete',
      ['b', 'x'],
      0,
      'a: &s {x: 1}\nb:\n  <<: *s\n  y: 1\n  x: null\n',
    ],
  ])('%j: %s %j', (before, verb, path, value, after) => {
    expect(edited(before, (draft) => draft[verb](path, value))).toBe(after);
  });

  test.each([
    ['leading zeros', 'pin: 007\n'],
    ['a long id', 'chat: 12345678901234567890\n'],
    ['a comment after a key', 'a: # why\n  b: 1\n'],
    ['aligned comments', 'a: 1    # one\n'],
    ['mixed indentation', 'a:\n- x\nb:\n    - y\n'],
    ['folded text', 'a: >\n  one\n  two\n'],
    ['CRLF', 'a: 1\r\n'],
    ['JSON', '{\n  "a": 1,\n'],
  ])("%s: kept, which the yaml package's own editing does not do", (name, untouched) => {
    const before = untouched + (name === 'JSON' ? '  "z": 1\n}\n' : 'z: 1\n');
    expect(edited(before, (draft) => draft.set(['z'], 2))).toBe(before.replace(/(z"?): 1/, '$1: 2'));
    const document = parseDocument(before, { keepSourceTokens: true });
    document.set('z', 2);
    expect(document.toString({ lineWidth: 0 })).not.toContain(untouched);
  });

  test('a change that an anchor would carry to another entry is refused', () => {
    const change = (draft) => draft.set(['a', 'enabled'], false);
    expect(() => edited('a: &s\n  x: 1\nb: *s\n', change)).toThrow(/config.yaml:1: .*other settings/);
  });

  test('comments, unknown keys and references stay, and no default or secret is written', async () => {
    const lines = ['# mine', 'display: {skin: dark}', 'mcp_servers:', '  a:', '    url: https://a.test  # work'];
    const before = [...lines, '    headers: {Authorization: "Bearer ${PATH}"}', '    timeout: 5', ''].join('\n');
    const file = saved(before);
    await editConfig(file, (draft) => draft.set(['mcp_servers', 'a', 'timeout'], 9));
    expect(readFileSync(file, 'utf8')).toBe(before.replace('timeout: 5', 'timeout: 9'));
  });

  test.each([
    ['a byte order mark', (text) => Buffer.from(`\ufeff${text}`)],
    ['UTF-16', (text) => Buffer.from(`\ufeff${text}`, 'utf16le')],
    ['big-endian UTF-16', (text) => Buffer.from(`\ufeff${text}`, 'utf16le').swap16()],
    ['bare carriage returns', (text) => Buffer.from(text.replaceAll('\n', '\r'))],
  ])('a file with %s keeps it', async (_name, encode) => {
    const file = saved(encode('# é\na: 1\n'));
    await editConfig(file, (draft) => draft.set(['b'], 2));
    expect(readFileSync(file)).toEqual(encode('# é\na: 1\nb: 2\n'));
  });
});

describe('any edit of any layout', () => {
  const key = fc.oneof(fc.constantFrom('a', 'b', 'c', 'on', '1', 'x y', 'a.b/c'), fc.string({ maxLength: 3 }));
  const awkward = fc.constantFrom('no', '1.10', '${A}', '- x', 'a: b', 'a #b', 'two\nlines\n', 'C:\\x', '\u2028', 'é');
  const scalar = fc.oneof(fc.string({ maxLength: 6 }), awkward, fc.integer(), fc.boolean(), fc.constant(null));
  const { value, section } = fc.letrec((tie) => ({
    value: fc.oneof({ maxDepth: 3 }, scalar, fc.array(tie('value'), { maxLength: 3 }), tie('section')),
    section: fc.dictionary(
      key.filter((name) => name !== '<<'),
      tie('value'),
      { maxKeys: 3, noNullPrototype: true },
    ),
  }));
  const layout = fc.constantFrom(
    (data) => stringify(data),
    (data) => stringify(data, { indent: 4, indentSeq: false }).replaceAll('\n', '\r\n'),
    (data) =>
      stringify(data, { blockQuote: false, defaultStringType: 'QUOTE_DOUBLE', doubleQuotedAsJSON: true }).replaceAll(
        '\n',
        ' # note\n',
      ),
    (data) => stringify(data, { collectionStyle: 'flow', lineWidth: 30 }),
    (data) => JSON.stringify(data),
    (data) => JSON.stringify(data, null, 2),
  );
  const pathsOf = (data, path = []) =>
    typeof data !== 'object' || data === null
      ? []
      : [...Object.keys(data), Array.isArray(data) ? data.length : 'new'].flatMap((name) => {
          const step = Array.isArray(data) ? Number(name) : name;
          return [[...path, step], ...pathsOf(data[step], [...path, step])];
        });

  test('reads back as that change alone, by another reader too, and leaves other sections as they were', () => {
    const edit = fc.tuple(fc.nat(), fc.option(fc.tuple(value), { freq: 3 }));
    fc.assert(
      fc.property(section, layout, fc.array(edit, { maxLength: 4 }), (inner, write, edits) => {
        const data = structuredClone({ first: [1], inner, last: 'z' });
        const before = write(data);
        const draft = new TextDraft(before, 'config.yaml');
        for (const [pick, replacement] of edits) {
          const paths = pathsOf(data.inner, ['inner']);
          const path = paths[pick % paths.length];
          const parent = path.slice(0, -1).reduce((item, step) => item[step], data);
          if (replacement) {
            draft.set(path, replacement[0]);
            parent[path.at(-1)] = structuredClone(replacement[0]);
          } else {
            draft.delete(path);
            if (Array.isArray(parent)) parent.splice(path.at(-1), 1);
            else delete parent[path.at(-1)];
          }
        }
        expect(
          before.startsWith('{"') || before.startsWith('{\n  "') ? JSON.parse(draft.text) : parse(draft.text),
        ).toEqual(data);
        expect(draft.text.startsWith(before.slice(0, before.indexOf('inner')))).toBe(true);
        expect(draft.text.endsWith(before.slice(before.lastIndexOf('last')))).toBe(true);
        if (before.includes('\r\n')) expect(draft.text).not.toMatch(/[^\r]\n/);
      }),
      { numRuns: Number(process.env.TEST_RUNS ?? 300) },
    );
  });

  test('keeps every comment, whatever a value is set to', () => {
    const oneLineTexts = {
      lineWidth: 0,
      blockQuote: false,
      defaultStringType: 'QUOTE_DOUBLE',
      doubleQuotedAsJSON: true,
    };
    const style = fc.constantFrom({}, { indentSeq: false }, { collectionStyle: 'flow', lineWidth: 21 });
    const comments = (text) => (text.match(/# note \d+\./g) ?? []).sort();
    const next = fc.option(value, { nil: undefined });
    fc.assert(
      fc.property(section, style, fc.nat(), next, (inner, options, pick, replacement) => {
        let count = 0;
        const before = stringify({ first: 1, inner }, { ...oneLineTexts, ...options }).replace(
          /( *)[^\n]+/g,
          (line, indent) => `${indent || ' '}# note ${count++}.\n${line} # note ${count++}.`,
        );
        const paths = [['inner'], ...pathsOf(inner, ['inner'])];
        const after = edited(before, (draft) => draft.set(paths[pick % paths.length], replacement));
        expect(comments(after)).toEqual(comments(before));
      }),
      { numRuns: Number(process.env.TEST_RUNS ?? 300), seed: 1 },
    );
  });
});

describe('the file', () => {
  test.each([
    ['a syntax error', 'a: 1\nb: [\n', /config.yaml:\d/],
    ['a duplicate key', 'a: 1\nb: 2\na: 3\n', /config.yaml:3: the key "a" appears twice/],
    ['a bad approval mode', 'approvals: {mode: never}\n', /config.yaml:1: approvals.mode must be/],
    ['bytes that are not UTF-8', Buffer.from('# caf\xe9\n', 'latin1'), /Save it as UTF-8/],
  ])('is never overwritten when it has %s', async (_name, content, message) => {
    const file = saved(content);
    await expect(editConfig(file, (draft) => draft.set(['c'], 1))).rejects.toThrow(message);
    expect(readFileSync(file)).toEqual(Buffer.from(content));
  });

  test('is created private, and a link to it stays a link', async () => {
    const folder = scratch();
    const [file, link] = [join(folder, 'new/config.yaml'), join(folder, 'link.yaml')];
    await editConfig(file, (draft) => draft.set(['a'], 1));
    symlinkSync(file, link);
    await editConfig(link, (draft) => draft.set(['b'], 2));
    expect(readFileSync(file, 'utf8')).toBe('a: 1\nb: 2\n');
    expect([statSync(file).mode & 0o777, lstatSync(link).isSymbolicLink()]).toEqual([0o600, true]);
  });

  /** A program that adds `rounds` servers to a file and prints each name once it is saved. */
  function buildWriter() {
    const outfile = join(scratch(), 'writer.cjs');
    const contents = `import { editConfig } from './src/config/edit.ts';
      const [file, name, rounds] = process.argv.slice(2);
      (async () => { for (let n = 0; n < rounds; n++) {
        await editConfig(file, (draft) => draft.set(['mcp_servers', name + n], { command: 'x' }));
        console.log(name + n);
      } })();`;
    buildSync({ stdin: { contents, resolveDir: root }, outfile, bundle: true, platform: 'node' });
    return outfile;
  }

  test('loses nothing to six processes that write at once', async () => {
    const [writer, file] = [buildWriter(), saved('# mine\n')];
    const names = Array.from({ length: 6 }, (_, index) => `s${index}_`);
    await Promise.all(names.map((name) => promisify(execFile)(process.execPath, [writer, file, name, '1'])));
    const servers = parse(readFileSync(file, 'utf8')).mcp_servers;
    expect(Object.keys(servers).sort()).toEqual(names.map((name) => `${name}0`).sort());
  });

  test('stays whole, with every finished edit, when a writer is killed', async () => {
    const [writer, file] = [buildWriter(), saved('# mine\n')];
    const child = spawn(process.execPath, [writer, file, 's', '10000']);
    let printed = '';
    child.stdout.on('data', (chunk) => {
      printed += chunk;
      if (printed.includes('s5\n')) child.kill('SIGKILL');
    });
    await once(child, 'close');
    await editConfig(file, (draft) => draft.set(['mcp_servers', 'after'], { command: 'x' }));
    const names = Object.keys(parse(readFileSync(file, 'utf8')).mcp_servers);
    expect(names).toEqual(expect.arrayContaining([...printed.trim().split('\n'), 's5', 'after']));
  });
});
