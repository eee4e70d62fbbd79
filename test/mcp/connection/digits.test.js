import fc from 'fast-check';
import { expect, test } from 'vitest';
import { readMessages } from '../../../src/mcp/connection/links/messages.js';

const ID = '1234567890123456789';
const read = (content, structured) =>
  readMessages(`{"result":{"content":${JSON.stringify(content)},"structuredContent": ${structured}},"id":1}`)[0].result;
const block = (text) => ({ type: 'text', text });

test('structured content with a 64-bit id is added as the text that was sent, whatever surrounds the id', () => {
  const around = fc.oneof(fc.jsonValue(), fc.constantFrom('"}', '\\', `"structuredContent": {"id": 9${ID}}`));
  fc.assert(
    fc.property(around, around, (before, after) => {
      const sent = `{"a": ${JSON.stringify(before)}, "ids": [-${ID}], "z": ${JSON.stringify(after)}}`;
      const summary = block(JSON.stringify({ structuredContent: {} }));
      expect(read([summary], sent)).toEqual({ content: [summary, block(sent)], structuredContent: JSON.parse(sent) });
    }),
  );
});

test.each([
  ['the text has the digits', [block(`Made ${ID}`)], `{"id": ${ID}}`],
  ['the digits are a string', [], `{"note": "id: ${ID}"}`],
  ['no digit is lost', [], '{"round": 1000000000000000000, "pi": 3.14159265358979323846}'],
])('nothing is added where %s', (_why, content, structured) => {
  expect(read(content, structured).content).toEqual(content);
});
