import { expect, test } from 'vitest';
import { checkArguments } from '../../src/toolbox/arguments.js';
import { defineTool, toolSource } from '../../src/tools/define.js';

const parameters = {
  type: 'object',
  required: ['title'],
  properties: {
    title: { type: 'string', maxChars: 5 },
    mode: { type: 'string', enum: ['a'] },
    text: { type: 'string', keepEmpty: true },
    limit: { type: 'integer', range: [1, 20] },
    rows: { type: 'array', maxCount: 2, items: { type: 'object', properties: { id: { type: 'string', trim: true } } } },
    extra: { type: 'boolean', unlisted: true },
  },
};
const sample = defineTool({ name: 'sample', aliases: ['other'], parameters });

test("a model is sent the schema in its written order, without postern's own keywords", () => {
  expect(JSON.stringify(sample.tool.inputSchema)).toBe(
    JSON.stringify({
      type: 'object',
      required: ['title'],
      properties: {
        title: { type: 'string' },
        mode: { type: 'string', enum: ['a'] },
        text: { type: 'string' },
        limit: { type: 'integer' },
        rows: { type: 'array', items: { type: 'object', properties: { id: { type: 'string' } } } },
      },
    }),
  );
});

test.each([
  [{ mode: '', limit: '', rows: '', extra: null }, {}],
  [{ text: '' }, { text: '' }],
  [{ limit: 0 }, {}],
  [{ limit: '99999999999999999999' }, { limit: 20 }],
  [{ rows: [{ id: ' 1\0 ' }, { id: ' ' }] }, { rows: [{ id: '1' }, {}] }],
  [{ extra: 'true' }, { extra: true }],
])('%j reaches the tool as %j', (given, taken) => {
  expect(checkArguments({ title: ' a ', ...given }, sample)).toEqual({ title: 'a', ...taken });
});

test.each([
  [{}, 'title is required'],
  [{ title: null }, 'title must be of type string'],
  [{ title: ' ' }, 'title is empty'],
  [{ title: 'abcdef' }, 'title is too long: keep it to 5 characters'],
  [{ title: 'a', rows: [{}, {}, {}] }, 'rows is too long: give 2 at most'],
])('%j is refused: %s', (given, problem) => {
  expect(() => checkArguments(given, sample)).toThrow(`Invalid arguments: ${problem}. Nothing was run.`);
});

test("the same keywords in a server's schema change nothing", () => {
  const args = { title: ' too long ', limit: 0 };
  expect(checkArguments(args, { tool: { inputSchema: parameters } })).toEqual(args);
});

test('a source opens a tool by an alias, and an internal one that it does not list', async () => {
  const internal = defineTool({ name: 'internal', internal: true, parameters });
  const source = toolSource(
    () => [sample, internal],
    (call) => call,
  );
  expect(source.tools()).toEqual([sample.tool]);
  expect([(await source.open('other')).tool, (await source.open('internal')).tool]).toEqual([
    sample.tool,
    internal.tool,
  ]);
});
