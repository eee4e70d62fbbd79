import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parsePasted } from '../../../src/mcp/oauth/browser.js';
import { parseChallenge } from '../../../src/mcp/oauth/challenge.js';
import { checkAddress } from '../../../src/mcp/oauth/http.js';

test.each([
  [
    'Bearer scope="a b", resource_metadata="https://s.example/m"',
    { scope: 'a b', resourceMetadata: 'https://s.example/m' },
  ],
  ['Basic realm="x", scope="no", bearer Error=insufficient_scope,scope=a', { error: 'insufficient_scope', scope: 'a' }],
  ['Bearer error_description="say \\"scope=admin\\"", scope="a"', { scope: 'a' }],
  ['Bearer scope="", DPoP scope="b"', {}],
  [null, {}],
])('the challenge %s is read', (header, challenge) => {
  expect(parseChallenge(header)).toEqual(challenge);
});

test('a challenge gives at most 100 scopes, all of them printable', () => {
  const names = fc.array(fc.string({ unit: 'binary-ascii', maxLength: 4 }), { maxLength: 300, size: 'max' });
  fc.assert(
    fc.property(names, (scopes) => {
      const { scope = 'none' } = parseChallenge(`Bearer scope="${scopes.join(' ').replace(/["\\]/g, '')}"`);
      expect(scope).toMatch(/^[!-~]+( [!-~]+){0,99}$/);
    }),
  );
});

test('any code survives every way of pasting, and only with its own state', () => {
  const form = fc.constantFrom(
    'http://127.0.0.1:1/callback?Q',
    '127.0.0.1:1/?Q#_=_',
    '?Q',
    'Q',
    ' "Q"\r',
    '<http://h/?Q>',
  );
  fc.assert(
    fc.property(fc.string({ minLength: 1 }), form, (code, shape) => {
      const line = shape.replace('Q', () => new URLSearchParams({ code, state: 'ours' }));
      expect(parsePasted(line, 'ours').parameters.get('code')).toBe(code);
      expect(parsePasted(line, 'another').kind).toBe('unusable');
    }),
  );
});

test.each([
  ['https://mcp.example', 'https://login.example/token', true],
  ['https://mcp.example', 'http://login.example/token', false],
  ['https://mcp.example', 'http://mcp.example/token', false],
  ['https://mcp.example', 'https://localhost/token', false],
  ['https://mcp.example', 'https://localhost./token', false],
  ['https://mcp.example', 'https://2130706433/token', false],
  ['https://mcp.example', 'https://0.0.0.0/token', false],
  ['https://mcp.example', 'https://[::ffff:127.0.0.1]/token', false],
  ['https://mcp.example', 'file:///token', false],
  ['http://nas.example:81', 'http://nas.example:82/token', true],
  ['http://localhost:81', 'http://127.0.0.1:82/token', true],
  ['http://localhost:81', 'http://login.example/token', false],
])('a login to %s may use %s: %s', (url, address, allowed) => {
  const check = expect(() => checkAddress({ endpoint: { url }, redactor: { redact: String } }, address));
  (allowed ? check.not : check).toThrow();
});
