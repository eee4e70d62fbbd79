// Inputs that once made a parser hang, overflow or misread. The fuzzer looks for more.
import { expect, test } from 'vitest';
import { parseEnvFile, quoteEnvValue } from '../../src/config/dotenv.js';
import { parseYaml } from '../../src/config/yaml.js';
import { canonicalJson, parseJson } from '../../src/lib/json.js';
import { printable } from '../../src/lib/text.js';
import { createRedactor } from '../../src/policy/redact.js';
import { stripHidden, stripInvisible } from '../../src/policy/text/hidden.js';
import { fitArguments } from '../../src/toolbox/arguments.js';
import { attempt } from './fuzz/attempt.js';
import { TARGETS } from './fuzz/targets.js';

const LENGTH = 200_000;

test.each([
  ['config-secrets', { before: '', open: '?a=', after: '(' }],
  ['redactor-values', { before: '', open: 'sk', after: '-' }, 50_000],
  ['telegram', { before: '', open: 'A\n' }, 100_000],
  ['slack', { before: '', open: '*a' }, 100_000],
  ['schema', { before: '{"properties":{"a":{"items":{"anyOf":[', open: '[],', after: '{"$ref":"#"}]}}}}' }],
])('%s takes %j in linear time', (name, input, length = LENGTH) => {
  expect(attempt(TARGETS[name], input, length).fault).toBeUndefined();
});

test.each([
  ['- '.repeat(6000), '\na: b'],
  [`a: ${'{a: '.repeat(3000)}`, '}'.repeat(3000)],
  [`a: ${'['.repeat(101)}`, ']'.repeat(101)],
])('YAML that is nested too deeply is refused in words (%#)', (start, end) => {
  expect(() => parseYaml(start + end, 'a.yaml')).toThrow(/^a\.yaml.*nested more than 100 deep/);
});

test('JSON of any depth can be written out again, and is refused as arguments', () => {
  const text = `{"a":${'['.repeat(50_000)}${']'.repeat(50_000)},"b":1}`;
  expect(canonicalJson(parseJson(text))).toMatch(/^\{"a":\[+"\[nested deeper than 200 levels\]"\]+,"b":1\}$/);
  expect(() => fitArguments(text, {})).toThrow('nested more than 200 deep');
});

test('two direction marks do not excuse each other', () => {
  expect(stripHidden('\u061co\u061ck')).toBe('ok');
  expect(stripHidden('a\u200f שלום')).toBe('a\u200f שלום');
});

test('removing what hides between two halves of a character does not join them', () => {
  const cleaned = [
    stripHidden('\udb40\u200b\udc41'),
    stripInvisible('\udb40\u200b\udc41'),
    printable('\udb40\0\udc41'),
  ];
  expect(cleaned).toEqual(Array(3).fill('\ufffd\ufffd'));
});

test.each(['a:\nb', "x:$y'", 'C:"\'', "C:\\new'", 'a\\:\n'])(
  '%j reads back from .env, however like a path',
  (value) => {
    expect(parseEnvFile(`A=${quoteEnvValue(value)}\n`).values.A).toBe(value);
  },
);

test('a long secret is masked whole, and text that only starts like it is left', () => {
  const secret = Array.from({ length: 200 }, (_, at) => at).join('.');
  const { redact } = createRedactor([secret], { shapes: false });
  expect(redact(`a ${secret}${secret} b`)).toBe('a [REDACTED][REDACTED] b');
  expect(redact(`${secret.slice(0, 100)} b`)).toBe(`${secret.slice(0, 100)} b`);
});
