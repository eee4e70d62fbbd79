import assert from 'node:assert/strict';
import { canonicalJson, parseJson, parseJsonExactly } from '../../../src/lib/json.js';
import { RpcError } from '../../../src/mcp/connection/errors.js';
import { readLine, reportOversize, splitLines } from '../../../src/mcp/connection/transports/messages.js';
import { parsePasted } from '../../../src/mcp/oauth/browser.js';
import { parseChallenge } from '../../../src/mcp/oauth/challenge.js';
import { completeForm, fieldProblem } from '../../../src/mcp/requests/form.js';
import { hintedModels, toModelRequest } from '../../../src/mcp/requests/sampling.js';
import { hintsOf, readTools } from '../../../src/mcp/tools/definition.js';
import { plainName } from '../../../src/mcp/tools/names.js';
import { readResult } from '../../../src/mcp/tools/result.js';
import { providerFailure } from '../../../src/model/remote/failure.js';
import { geminiSchema } from '../../../src/model/schema/gemini.js';
import { standardSchema } from '../../../src/model/schema/standard.js';
import { createRedactor } from '../../../src/policy/redact.js';
import { scanTool } from '../../../src/policy/text/scan.js';
import { fitArguments } from '../../../src/toolbox/arguments.js';
import { cleanResult } from '../../../src/toolbox/clean.js';
import { jsonSchemaProblems } from '../../fixtures/providers/rules.js';

const redactor = createRedactor([]);
const SCHEMA = {
  type: 'object',
  required: ['a'],
  properties: {
    a: { type: ['string', 'null'], format: 'email', enum: ['b'], description: 'c' },
    b: { $ref: '#/$defs/b' },
    c: { type: 'array', items: { anyOf: [{ type: 'integer', minimum: 1 }, { $ref: '#' }] } },
  },
  $defs: { b: { allOf: [{ properties: { a: { const: 1 } } }, { $ref: '#/$defs/b' }] } },
};
const SCHEMA_KEYS =
  'a b c type properties required items prefixItems anyOf oneOf allOf not enum const default $ref $defs # #/$defs/b format ' +
  'pattern description additionalProperties patternProperties examples minimum minItems nullable object array string integer null uri date-time';
const BLOCKS = [
  { type: 'text', text: 'a' },
  { type: 'image', data: 'aGk=', mimeType: 'image/png' },
  { type: 'resource', resource: { uri: 'a:b', blob: 'aGk=', mimeType: 'text/plain' } },
  { type: 'resource_link', uri: 'a:b', name: 'c' },
];
const BLOCK_KEYS =
  'type text image audio data mimeType resource uri blob name content structuredContent isError _meta tool_use tool_result';
const REPLY = '{"jsonrpc":"2.0","id":1,"result":{"content":[],"_meta":{"a":12345678901234567890}}}';

/** A target for documents that have come through postern's JSON parser. */
const documents = (from, samples, keys, run) => ({
  from,
  samples: samples.map((sample) => JSON.stringify(sample)),
  keys,
  run: (text) => parseJson(text) && run(parseJson(text), text),
});
/** A server is told of its bad request with an RpcError. */
function refusing(work) {
  try {
    work();
  } catch (error) {
    if (!(error instanceof RpcError)) throw error;
  }
}

export const PROTOCOL_TARGETS = {
  framing: {
    from: ['test/mcp/connection/properties.test.js', 'src/mcp/connection/transports/messages.ts'],
    samples: [
      `${REPLY}\r\nnoise ${REPLY}\n[${REPLY}]\n`,
      '{"jsonrpc":"2.0","method":"a","params":null}\n',
      '{"id":"a","error":"b"}',
    ],
    nests: [
      ['{"a":', '}'],
      ['[', ']'],
    ],
    run(text) {
      const bytes = Buffer.from(`${text}\n`);
      const lines = [];
      const feed = splitLines({ onLine: (line) => lines.push(String(line)), onOverflow: assert.fail });
      for (let at = 0, size = 1; at < bytes.length; at += size, size = (size * 7) % 997)
        feed(bytes.subarray(at, at + size));
      assert.equal(`${lines.join('\n')}\n`, String(bytes), 'the lines are not the input');
      for (const line of lines) canonicalJson(readLine(line));
      parseJsonExactly(text);
      reportOversize(undefined, text.slice(0, 256), text.slice(-256));
    },
  },
  schema: documents(['test/model/schemas.test.js'], [SCHEMA], SCHEMA_KEYS, (schema) => {
    const standard = standardSchema(schema);
    assert.deepEqual([...jsonSchemaProblems(JSON.parse(JSON.stringify(standard)))], []);
    JSON.stringify(geminiSchema(standard));
  }),
  arguments: documents(
    ['test/toolbox/arguments.test.js'],
    [{ schema: SCHEMA, args: { a: 'b', b: { a: '1' }, c: '[1, {"a": null}]' } }],
    SCHEMA_KEYS,
    ({ schema, args }, text) => {
      fitArguments(text, {});
      const fitted = fitArguments(JSON.stringify(args ?? null), { ...schema });
      canonicalJson(fitted);
    },
  ),
  'tool-list': documents(
    ['test/mcp/tools'],
    [
      [
        {
          name: 'a.b',
          description: 'c',
          inputSchema: SCHEMA,
          outputSchema: SCHEMA,
          annotations: { readOnlyHint: true },
        },
      ],
    ],
    `name title inputSchema annotations ${SCHEMA_KEYS}`,
    (listed) => {
      for (const { definition } of readTools(listed).tools) {
        hintsOf(definition);
        scanTool(definition);
        assert.match(plainName('s', definition.name), /^[\w-]+$/);
      }
    },
  ),
  'tool-result': documents(
    ['test/mcp/tools'],
    [{ content: BLOCKS, structuredContent: { a: [1] } }],
    BLOCK_KEYS,
    (raw) => JSON.stringify(cleanResult(readResult(raw), redactor)),
  ),
  sampling: documents(
    ['test/mcp/requests/sampling.test.js'],
    [
      {
        messages: [{ role: 'user', content: BLOCKS.slice(0, 2) }],
        maxTokens: 5,
        tools: [{ name: 'a', inputSchema: {} }],
        modelPreferences: { hints: [{ name: 'a' }] },
      },
    ],
    `messages role user assistant systemPrompt tools toolChoice id input toolUseId ${BLOCK_KEYS}`,
    (params) => refusing(() => [hintedModels(params), JSON.stringify(toModelRequest(params, 100))]),
  ),
  form: documents(
    ['test/mcp/requests/elicitation.test.js'],
    [{ schema: SCHEMA, answers: { a: 'b@c.example', c: [1] } }],
    SCHEMA_KEYS,
    ({ schema, answers }, text) => {
      for (const format of ['email', 'uri', 'date', 'date-time'])
        fieldProblem({ type: 'string', format }, answers?.a ?? text);
      completeForm({ ...schema }, { ...answers });
    },
  ),
  login: {
    from: ['test/mcp/oauth/parsing.test.js'],
    run: (text) => [parseChallenge(text), parsePasted(text, 'state')],
  },
  'provider-error': {
    from: ['test/model/failures.test.js', 'src/model/remote/failure.ts'],
    samples: [
      '{"error":{"message":"Try again in 2.5s","code":"a","details":[{"retryDelay":"3s"}]}}',
      '<html><title>502</title>',
    ],
    nests: [
      ['{"error":', '}'],
      ['[', ']'],
    ],
    run: (text) => [400, 429, undefined].map((status) => providerFailure(status, text)),
  },
};
