import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { renderResult } from '../../src/model/prompt/content.js';
import { inspectMedia } from '../../src/model/prompt/media.js';
import { API_KEY } from '../fixtures/providers/index.js';
import { answered, ask, called, connect, PNG, user } from './support.js';

const audience = { objection: () => undefined, clean: (text) => text, mediaCache: () => undefined };
const render = (result, server) => renderResult(answered('c', result, server), audience);
const text = (value) => ({ type: 'text', text: value });
const base64 = (value) => Buffer.from(value, 'latin1').toString('base64');
const resource = (fields) => ({ type: 'resource', resource: { uri: 'file:///r', ...fields } });
const WAV = base64('RIFF\x04\0\0\0WAVEfmt ');
const PDF = base64('%PDF-1.4\n%%EOF\n');

async function sent(api, ...results) {
  const { model, requests } = await connect(api, [{ text: 'ok' }]);
  const steps = results.flatMap((content, index) => [called(`c${index}`), answered(`c${index}`, { content })]);
  await ask(model, { messages: [user('Go'), ...steps] });
  return { ...requests[0], json: JSON.stringify(requests[0].body) };
}

function pngOf(width, padding = 0) {
  const bytes = Buffer.concat([Buffer.from(PNG, 'base64'), Buffer.alloc(padding)]);
  bytes.writeUInt32BE(width, 16);
  return { type: 'image', mimeType: 'image/png', data: bytes.toString('base64') };
}

test.each([
  ['an embedded text', resource({ text: 'Dear all' }), 'Dear all'],
  ['text in a blob', resource({ blob: base64('a,b\n1,2') }), 'a,b\n1,2'],
  ['a link', { type: 'resource_link', uri: 'db://t/1', name: 'Row' }, 'db://t/1, Row'],
  ['audio', { type: 'audio', data: WAV, mimeType: 'audio/wav' }, 'audio/wav'],
  ['binary data', resource({ blob: base64('\0\x01'), mimeType: 'application/zip' }), 'file:///r, application/zip'],
])('a result of only %s reaches the model, also as an error', (_name, block, expected) => {
  expect(render({ content: [block] }).text).toContain(expected);
  expect(render({ content: [block], isError: true }).text).toBe(`Error: ${render({ content: [block] }).text}`);
});

test('audio goes to a model that hears, and is saved for one that does not', async () => {
  const content = [{ type: 'audio', data: WAV, mimeType: 'audio/x-sh' }];
  expect((await sent('gemini', content)).json).toContain(`{"mimeType":"audio/wav","data":"${WAV}"}`);
  const [, path] = /Saved as (.*\.wav)\]/.exec((await sent('chat', content)).result);
  expect(readFileSync(path, 'base64')).toBe(WAV);
});

test.each(['responses', 'anthropic', 'gemini'])('a PDF and an image in resources go to %s as files', async (api) => {
  const { json, result } = await sent(api, [resource({ blob: PDF }), resource({ blob: PNG })]);
  expect([json.includes(PDF), json.includes(PNG), result.includes(PDF)]).toEqual([true, true, false]);
});

test('a secret in a blob is masked once decoded', async () => {
  const { result } = await sent('chat', [resource({ blob: base64(`The key is ${API_KEY}`) })]);
  expect(result).toContain('The key is');
  expect(result).not.toContain(API_KEY);
});

test.each([
  [{ content: [text('{ "b": 2, "a": 1 }')], structuredContent: { a: 1, b: 2 } }, '{ "b": 2, "a": 1 }'],
  [{ content: [text('Hi')], structuredContent: { result: 'Hi' } }, 'Hi'],
  [{ content: [text('a'), text('b')], structuredContent: { result: ['a', 'b'] } }, 'a\nb'],
  [{ content: [text('Two rows')], structuredContent: { rows: [1, 2] } }, 'Two rows\n{"rows":[1,2]}'],
  [{ content: [], structuredContent: { rows: [] } }, '{"rows":[]}'],
])('structured content is passed once: %j', (result, expected) => {
  expect(render(result).text).toBe(expected);
});

test.each([
  ['over 3.75 MB', pngOf(1, 4_000_000)],
  ['over 8000 pixels', pngOf(9_000)],
  ['damaged', pngOf(0)],
  ['damaged', { type: 'image', mimeType: 'image/png', data: 'not base64 at all!' }],
  ['damaged', { type: 'image', mimeType: 'image/png', data: '' }],
])('an image that is %s becomes a note', (problem, image) => {
  expect(render({ content: [image] })).toEqual({ text: expect.stringContaining(problem), media: [] });
});

test('only the newest 20 images are sent', async () => {
  const { results } = await sent('anthropic', ...Array.from({ length: 22 }, (_, index) => [pngOf(index + 1)]));
  expect(results.map((result) => result.includes('Not attached'))).toEqual([true, true, ...Array(20).fill(false)]);
});

test('any bytes after a known start are inspected without a crash', () => {
  const start = fc.constantFrom('\x89PNG\r\n\x1a\n\0\0\0\rIHDR', '\xff\xd8\xff', 'GIF89a', 'RIFF\0\0\0\0WEBP');
  fc.assert(
    fc.property(start, fc.uint8Array({ maxLength: 60, size: 'max' }), (head, rest) => {
      const { mimeType, problem } = inspectMedia(Buffer.concat([Buffer.from(head, 'latin1'), rest]));
      expect(mimeType ?? problem).toBeDefined();
    }),
  );
});

test("a server's result is marked as data, and cannot close the mark", () => {
  expect(render('Hi', 'files').text).toBe('<untrusted_data server="files">\nHi\n</untrusted_data>');
  const fragment = fc.constantFrom(
    '<',
    '/',
    ' ',
    '>',
    '"',
    'untrusted_data',
    '</untrusted_data>',
    '</UNTRUSTED_DATA >',
  );
  const hostile = fc.array(fragment).map((pieces) => pieces.join(''));
  fc.assert(
    fc.property(hostile, hostile, (content, server) => {
      const result = { content: [text(content), resource({ text: content })], structuredContent: { [content]: 1 } };
      expect(render(result, server).text.match(/<\s*\/?\s*untrusted_data/gi)).toHaveLength(2);
    }),
  );
});
