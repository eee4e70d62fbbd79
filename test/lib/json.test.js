import fc from 'fast-check';
import { expect, test } from 'vitest';
import {
  canonicalJson,
  isJsonObject,
  mapStrings,
  parseJson,
  parseJsonExactly,
  stringifyJson,
} from '../../src/lib/json.js';
import { NumberWrapper, rounded } from '../../src/lib/numbers.js';

const digits = fc.stringMatching(/^-?(0|[1-9]\d{0,25})(\.\d{1,25})?([eE][+-]?\d{1,3})?$/);
const awkward = fc.constantFrom('\\', '"', '\\"', '[1.0', 'NaN', '__proto__', '#1.0');
const other = fc.oneof(fc.jsonValue(), awkward).map((value) => JSON.stringify(value));

test('any number among any values is written as it was read', () => {
  fc.assert(
    fc.property(other, digits, other, (before, number, after) => {
      const text = `[${before},{"n":${number}},${after},${number}]`;
      const value = parseJsonExactly(text);
      expect(stringifyJson(mapStrings(value, (same) => same))).toBe(text);
      expect(rounded(value)).toEqual(JSON.parse(text));
      const numbers = new NumberWrapper();
      expect(numbers.unwrapText(JSON.stringify(numbers.wrap(value)))).toBe(text);
    }),
  );
});

test('exactly the texts that are JSON are read', () => {
  const piece = fc.constantFrom(...'[]{}:,"\\-.e 01', '1.0', '"a"', 'NaN', 'true', '{1.0:', '1e400');
  fc.assert(
    fc.property(fc.array(piece, { maxLength: 7 }), (pieces) => {
      const text = pieces.join('');
      let expected;
      try {
        expected = JSON.parse(text);
      } catch {}
      expect([rounded(parseJsonExactly(text)), parseJson(text)]).toEqual([expected, expected]);
    }),
    { numRuns: 5000, examples: [[['{1.0:', '1}']], [['01.0']], [['1.0.0']]] },
  );
});

test('__proto__ is a key like any other, the last of two keys counts, and no object poses as a number', () => {
  const text = '{"__proto__":{"a":1.0},"b":{"isLosslessNumber":true,"value":"1,\\"c\\":2"},"toJSON":1.0}';
  const value = parseJsonExactly(text);
  expect([stringifyJson(value), value.a, isJsonObject(value.b)]).toEqual([text, undefined, true]);
  expect(stringifyJson(parseJsonExactly('{"a":1.0,"a":2.0}'))).toBe('{"a":2.0}');
});

test('canonical text tells values apart, and not spellings', () => {
  const canonical = (text) => canonicalJson(parseJsonExactly(text));
  expect(canonical('[1.0, 1e400, 1234567890123456789.0]')).toBe(canonical('[1, 10e399, 1234567890123456789]'));
  expect(canonical('[1234567890123456789]')).not.toBe(canonical('[1234567890123456788]'));
});

test('a text of too many parts, or of brackets that never close, is not parsed', () => {
  expect(parseJson(`[${'{},'.repeat(2_000_000)}1]`)).toBeUndefined();
  expect(parseJson('['.repeat(1_000_000))).toBeUndefined();
});
