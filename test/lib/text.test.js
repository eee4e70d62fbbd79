import fc from 'fast-check';
import { expect, test } from 'vitest';
import { splitFinished } from '../../src/apps/cli/chat/screen/transcript.js';
import { decodeText } from '../../src/lib/files.js';
import { clip, matchesGlob, printable, visible } from '../../src/lib/text.js';

const awkward = fc.string({
  unit: fc.constantFrom(...'\x1b[]P\\\x07\x9b\x9d\r\b;2Ja \n\u202e\u200b😀'),
  maxLength: 40,
});

test('no control character survives being made printable or visible', () => {
  fc.assert(
    fc.property(awkward, (text) => {
      expect(printable(text)).not.toMatch(/[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]/);
      expect(visible(text)).not.toMatch(/[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e\u200b]/);
      expect(visible(text).replace(/<U\+(\w+)>/g, (_all, hex) => String.fromCodePoint(Number.parseInt(hex, 16)))).toBe(
        text,
      );
    }),
  );
});

test('clipping never splits a character', () => {
  fc.assert(fc.property(awkward, fc.nat(30), (text, length) => clip(text, length).isWellFormed()));
});

test('a glob matches what the same regular expression does', () => {
  const pattern = fc.array(fc.constantFrom('a', 'b', '/', '*', '?', '[ab]', '[!a]', '[a-b]'), { maxLength: 6 });
  const asRegex = (token) => ({ '*': '.*', '?': '.', '[!a]': '[^a]' })[token] ?? token;
  fc.assert(
    fc.property(pattern, fc.string({ unit: fc.constantFrom('a', 'b', '/'), maxLength: 6 }), (tokens, text) => {
      expect(matchesGlob(tokens.join(''), text)).toBe(new RegExp(`^${tokens.map(asRegex).join('')}$`).test(text));
    }),
    { numRuns: 2000 },
  );
});

test('text reads the same however it was saved', () => {
  const little = (text) => Buffer.from(text, 'utf16le');
  const saved = [Buffer.from('\ufeffkey: é'), little('\ufeffkey: é'), little('\ufeffkey: é').swap16()];
  expect(saved.map(decodeText)).toEqual(Array(3).fill('key: é'));
});

test('streamed Markdown is never split inside a code block', () => {
  expect(splitFinished('one\n\n```\na\n\nb')).toEqual(['one\n\n', '```\na\n\nb']);
  expect(splitFinished('```\na\n\nb\n```\n\nc')).toEqual(['```\na\n\nb\n```\n\n', 'c']);
});
