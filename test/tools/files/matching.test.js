import { applyPatch, structuredPatch } from 'diff';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { PosternError } from '../../../src/lib/errors.js';
import { findLines } from '../../../src/tools/files/edit/matching.js';
import { replaceText } from '../../../src/tools/files/edit/patch.js';
import { difference } from '../../../src/tools/files/edit/plan.js';
import { openText } from '../../../src/tools/files/edit/stored-text.js';
import { applyHunks, parsePatch } from '../../../src/tools/files/edit/v4a.js';
import { excerpt } from '../../../src/tools/results.js';

const patched = (text, body) => applyHunks('f', text, parsePatch(`*** Update File: f\n${body}`)[0].hunks);
const textOf = (...pieces) => fc.array(fc.constantFrom(...pieces), { maxLength: 40 }).map((parts) => parts.join(''));

describe('replace', () => {
  test.each([
    ['takes $ literally', 'a b', 'b', "$& $1 $'", "a $& $1 $'"],
    ['overlooks trailing space', 'a  \nb\nc\n', 'a\nb\n', 'x\n', 'x\nc\n'],
    [
      'indents as the file does',
      '    if a:\n        b\n',
      'if a:\n    b',
      'if a:\n    b\n        c\nd',
      '    if a:\n        b\n            c\n    d\n',
    ],
    ['uses tabs where the file does', 'f {\n\ta\n}', 'f {\n  a\n}', 'f {\n  if {\n    a\n}', 'f {\n\tif {\n\t\ta\n}'],
    [
      'shifts a line that is less indented than any quoted one',
      'class A:\n    def f():\n        a\n        b\n',
      '    a\n    b',
      '    a\n    b\ndef g():\n    c',
      'class A:\n    def f():\n        a\n        b\n    def g():\n        c\n',
    ],
    ['shifts such a line to the left too', '    a\n    b', '        a\n        b', '        a\n    c', '    a\nc'],
    [
      'shifts what is added to one under-indented line',
      '    f:\n        a\n',
      '    a',
      '    a\ng:\n    b',
      '    f:\n        a\n    g:\n        b\n',
    ],
    ['scales new levels', 'a\n    b', 'a\n  b', 'a\n  b\n    c', 'a\n    b\n        c'],
    ['outdents in tabs', '\t\ta\n\t\t\tb', '    a\n      b', '    a\n      b\n  c', '\t\ta\n\t\t\tb\n\tc'],
    ['leaves unchanged lines their bytes', '“a”  \n \t\nb\n', '"a"\n\nb', '"a"\n\nc', '“a”  \n \t\nc\n'],
    ['overlooks typographic marks', 'say “hi” – now\n', 'say "hi" - now', 'x', 'x\n'],
  ])('%s', (_what, text, from, to, expected) => {
    expect(replaceText('f', text, { from, to, all: false })).toBe(expected);
  });

  test.each([
    ['a\nb\na\n', 'a', /lines 1, 3.*replace_all/],
    ['aaa', 'aa', /several places/],
    ['x\none\ntwo\n', 'one\nthree', /from line 2, and differs at line 3/],
    ['if a:\n  b\nc\n', 'if a:\n  b\n  c', /other indentation/],
    ['one\ntwo\n', '1|one\n2|two', /line numbers/],
  ])('refuses to guess in %j', (text, from, message) => {
    expect(() => replaceText('f', text, { from, to: 'z', all: false })).toThrow(message);
  });

  test('refuses a line that cannot be shifted with the others', () => {
    expect(() => replaceText('f', 'a\nb', { from: '    a\n    b', to: '    a\nc', all: false })).toThrow(
      /cannot be shifted/,
    );
  });

  test('finds exactly the places that a plain scan finds', () => {
    const lines = (minLength, maxLength) => fc.array(fc.constantFrom('a', 'b'), { minLength, maxLength });
    fc.assert(
      fc.property(lines(0, 40), lines(1, 5), fc.nat(5), (have, want, from) => {
        const plain = [...have.keys()].filter((at) => at >= from && want.every((line, n) => line === have[at + n]));
        expect(findLines(have, want, from).map(({ start }) => start)).toEqual(plain);
      }),
    );
  });

  test('replace_all takes every place, exact or not', () => {
    expect(replaceText('f', 'a a', { from: 'a', to: 'aa', all: true })).toBe('aa aa');
    expect(replaceText('f', 'a \nb\n a \n b', { from: 'a\nb', to: 'c', all: true })).toBe('c\n a \n b');
  });
});

describe('V4A hunks', () => {
  const twins = 'def a():\n  pass\ndef b():\n  pass\n';

  test.each([
    [twins, '@@ def b():\n-  pass\n+  go', 'def a():\n  pass\ndef b():\n  go\n'],
    [twins, '@@ def b @@\n def b():\n-  pass\n+  go\n\n', 'def a():\n  pass\ndef b():\n  go\n'],
    [twins, '-  pass\n+  go\n*** End of File', 'def a():\n  pass\ndef b():\n  go\n'],
    [twins, '@@ def a():\n+  doc', 'def a():\n  doc\n  pass\ndef b():\n  pass\n'],
    ['a\n\nb', '@@ -1,3 +1,3 @@\r\n a\r\n\r\n-b\r\n+c', 'a\n\nc'],
    ['a  \nb\n', ' a\n-b', 'a  \n'],
    ['', '+a', 'a\n'],
    ['    a \n    b\n', '-  a\n-  b\n+  a\n+c\n+  d', '    a \n  c\n    d\n'],
  ])('on %j, %j', (text, body, expected) => {
    expect(patched(text, body)).toBe(expected);
  });

  test.each([
    ['-  pass\n+  go', /lines 2, 4/],
    ['@@ def c():\n+x', /@@ line of Hunk 1/],
    ['def a():\n-  pass', /Line 2 of the patch/],
    [' def a():', /no - or \+ line/],
  ])('%j is refused', (body, message) => {
    expect(() => patched(twins, body)).toThrow(message);
  });

  test('the hunks of a real difference turn one text into the other', () => {
    const fates = fc.array(fc.constantFrom('keep', 'keep', 'keep', 'keep', 'drop', 'add'), { maxLength: 60 });
    fc.assert(
      fc.property(fates, (list) => {
        const without = (fate) =>
          ['top', ...list.flatMap((own, n) => (own === fate ? [] : [`line ${n}`])), ''].join('\n');
        const [before, after] = [without('add'), without('drop')];
        fc.pre(before !== after);
        const { hunks } = structuredPatch('', '', before, after, '', '', { context: 1 });
        expect(patched(before, hunks.map((hunk) => ['@@', ...hunk.lines].join('\n')).join('\n'))).toBe(after);
      }),
    );
  });

  test('any text parses or is refused in plain words', () => {
    const headings = ['Update File: a', 'Add File: b', 'Move to: c', 'Move File: ', 'End of File', 'End Patch'];
    fc.assert(
      fc.property(
        textOf(...headings.map((heading) => `\n*** ${heading}`), '\n@@', '\n+', '\n-', '\n', 'a', ' -> '),
        (text) => {
          try {
            for (const { path, hunks } of parsePatch(text)) applyHunks(path, 'a\n', hunks);
          } catch (error) {
            expect(error).toBeInstanceOf(PosternError);
          }
        },
      ),
    );
  });
});

test('the difference that is shown is the change that is made', () => {
  const text = textOf('a', 'b', '\n', '\n', '-', '\\');
  fc.assert(
    fc.property(text, text, (before, after) => {
      fc.pre(before !== after);
      expect(applyPatch(before, difference('f', Buffer.from(before), Buffer.from(after)))).toBe(after);
    }),
  );
});

test('text that is decoded and encoded again is the same bytes', () => {
  fc.assert(
    fc.property(
      textOf('a', 'é', '\r', '\n', '\r\n', '\ufeff', '😀'),
      fc.constantFrom('utf8', 'utf16le'),
      (raw, encoding) => {
        const bytes = Buffer.from(encoding === 'utf8' ? raw : `\ufeff${raw}`, encoding);
        const { text, bytesFor } = openText(bytes, { name: 'a' });
        expect(bytesFor(text)).toEqual(bytes);
      },
    ),
  );
});

test('an excerpt fits its room and splits no character', () => {
  fc.assert(
    fc.property(textOf('a', '"', '\n', '\x01', '😀'), fc.integer({ min: 100, max: 900 }), (piece, room) => {
      const result = excerpt(piece.repeat(30), room);
      expect(JSON.stringify(result).length).toBeLessThanOrEqual(room);
      expect(result.isWellFormed()).toBe(true);
    }),
  );
});
