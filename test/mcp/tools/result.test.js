import fc from 'fast-check';
import { expect, test } from 'vitest';
import { outputShortfall, readResult } from '../../../src/mcp/tools/result.js';
import { contentText } from '../../../src/types/content.js';

const text = (value) => ({ type: 'text', text: value });

test('every kind of content comes through whole, also under isError', () => {
  const result = {
    content: [
      text('hello'),
      { type: 'image', data: 'AAAA', mimeType: 'image/png' },
      { type: 'audio', data: 'BBBB', mimeType: 'audio/wav' },
      { type: 'resource', resource: { uri: 'a:b', mimeType: 'text/plain', text: 'body' } },
      { type: 'resource', resource: { uri: 'a:c', blob: 'CCCC' } },
      { type: 'resource_link', uri: 'a:d', name: 'd', description: 'D', mimeType: 'text/csv' },
    ],
    structuredContent: { count: 1 },
    isError: true,
  };
  expect(readResult(result)).toEqual(result);
});

test.each([
  ['an unknown kind', { content: [{ type: 'video', url: 'v' }] }, [text('{"type":"video","url":"v"}')]],
  ['an image without data', { content: [{ type: 'image' }] }, [text('{"type":"image"}')]],
  ['bare text', { content: 'hello' }, [text('hello')]],
  ['one block that is not in a list', { content: text('hello') }, [text('hello')]],
  ['an object as text', { content: [text({ a: 1 })] }, [text('{"a":1}')]],
  ['nulls', { content: [null], structuredContent: null, isError: null }, []],
  ['a list as structured content', { content: [], structuredContent: [1] }, [text('[1]')]],
  ['the same list as text too', { content: [text('[1]')], structuredContent: [1] }, [text('[1]')]],
  [
    'a data URL',
    { content: [{ type: 'image', data: 'data:image/gif;base64,AAAA' }] },
    [{ type: 'image', data: 'AAAA', mimeType: 'image/gif' }],
  ],
])('a result with %s is still usable', (_label, raw, content) => {
  expect(readResult(raw)).toEqual({ content });
});

test('any JSON gives a result that can be shown, and that reads the same a second time', () => {
  const type = fc.constantFrom('text', 'image', 'audio', 'resource', 'resource_link', 'other');
  const any = fc.jsonValue({ maxDepth: 2 });
  const block = fc.record({ type, text: any, data: any, uri: any, resource: any }, { requiredKeys: [] });
  fc.assert(
    fc.property(fc.oneof(fc.array(block), any), any, (content, structuredContent) => {
      const result = readResult({ content, structuredContent });
      expect(contentText(result.content)).toBeTypeOf('string');
      expect(readResult(result)).toEqual(result);
    }),
  );
});

test('a result is held against the outputSchema, unless it is an error', () => {
  const tool = { outputSchema: { type: 'object', required: ['sum'] } };
  expect(outputShortfall(tool, { content: [text('3')] })).toBe('returned no structured content');
  expect(outputShortfall(tool, { structuredContent: {} })).toBe('returned structured content without sum');
  expect(outputShortfall(tool, { structuredContent: { sum: 3 } })).toBeUndefined();
  expect(outputShortfall(tool, { isError: true })).toBeUndefined();
});
