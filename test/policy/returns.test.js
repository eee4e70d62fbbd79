import { expect, test } from 'vitest';
import { mapStrings } from '../../src/lib/json.js';
import { addressOf, mayReturn, spotOf } from '../../src/policy/secrets/returns.js';

/** `§` marks the secret, in what a call with `asked` showed and in the arguments of the next call. */
function returns(asked, shown, args, isOwn = false) {
  const from = { address: addressOf(asked), spot: spotOf(shown, '', shown.indexOf('§'), 1) };
  let spot;
  mapStrings(args, (text, field) => {
    if (text.includes('§')) spot = spotOf(text, field, text.indexOf('§'), 1);
    return text;
  });
  return mayReturn(from, { address: addressOf(args), spot }, isOwn);
}

test.each([
  [{ repo: 'a', path: 'x' }, 'password: §', { repo: 'a', path: 'x', content: 'password: §' }],
  [{ page_id: '1' }, 'The key is §.', { page_id: '1', body: 'Our key is §.' }],
  [{}, '{"password":"§"}', { settings: { password: '§' } }],
  [{}, 'password: §\nport: 1', { content: 'password: §\nport: 2' }],
  [{ name: 'a' }, 'token=§', { name: 'b', path: 'x', sessionToken: '§' }],
  [{ url: 'https://a.example/in' }, 'token=§', { url: 'https://a.example/me', headers: { Authorization: 'Bearer §' } }],
  [{}, 'See https://a.example/x?access_token=§ now', { url: 'https://a.example/x?access_token=§' }],
])('a secret from %j, shown as %j, returns in %j', (...row) => expect(returns(...row)).toBe(true));

test.each([
  [{ repo: 'a', path: 'x' }, 'password: §', { repo: 'b', path: 'x', content: 'password: §' }],
  [{ repo: 'a', path: 'x' }, 'password: §', { repo: 'a', body: 'password: §' }],
  [{ path: 'x' }, 'password: §', { password: '§' }],
  [{ page_id: '1' }, 'password: §', { page_id: '2', body: 'password: §' }],
  [{ query: 'db' }, 'password: §', { channel: 'all', text: 'password: §' }],
  [{ channel: 'a', ts: '1' }, 'password: §', { channel: 'b', text: 'password: §' }],
  [{}, 'password: §', { path: 'x', content: 'password: §' }],
  [{}, 'password: §', { command: 'echo password: §' }],
  [{ url: 'https://a.example/in' }, 'token=§', { url: 'https://b.example/', headers: { Authorization: 'Bearer §' } }],
  [{}, 'https://a.example/x?access_token=§', { url: 'https://b.example/x?access_token=§' }],
  [{}, 'API_KEY=§', { content: 'API_KEY=§' }, true],
])('a secret from %j, shown as %j, stays out of %j', (...row) => expect(returns(...row)).toBe(false));
