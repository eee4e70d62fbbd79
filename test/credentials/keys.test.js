import { readFileSync, statSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { addKey, editAuthFile, openKeyPool, savedProviders } from '../../src/credentials/keys.js';
import { findHome } from '../../src/lib/home.js';
import { fakeClock } from '../support/clock.js';
import { scratch, writeTree } from '../support/postern.js';

function setUp(content) {
  const home = findHome({ HOME: scratch() });
  if (content) writeTree(home.root, { 'auth.json': content });
  const clock = fakeClock();
  const masked = new Set();
  const open = (variable) => {
    const envKeys = variable ? [{ name: 'OPENAI_API_KEY', value: variable }] : [];
    return openKeyPool({ home, provider: 'openai', envKeys, clock, redactor: masked });
  };
  const add = (value, options) => editAuthFile(home, (file) => addKey(file, 'openai', value, options));
  return { home, clock, masked, open, add, text: () => readFileSync(home.authFile, 'utf8') };
}

describe('a pool', () => {
  test('rotates from the variable through the saved keys by priority, and comes back', async () => {
    const { open, add, clock, masked } = setUp();
    await add('last');
    await add('second', { priority: 0 });
    const pool = open('variable');
    expect(await pool.current()).toBe('variable');
    expect(masked).toEqual(new Set(['variable', 'second', 'last']));
    expect(await pool.rest('variable', 'quota')).toBe(true);
    expect(await pool.current()).toBe('second');
    expect(await pool.rest('second', 'rate_limit')).toBe(true);
    expect(await pool.rest('last', 'rate_limit', 5_000)).toBe(false);
    expect(await pool.current()).toBe('last');
    await clock.advance(60_000);
    expect(await pool.current()).toBe('second');
    await clock.advance(3_600_000);
    expect(await pool.current()).toBe('variable');
  });

  test("shares a rest with other processes, without copying the variable's value or resting its next one", async () => {
    const { open, add, text, home } = setUp();
    await add('saved');
    await open('spent-value').rest('spent-value', 'quota');
    expect([await open('spent-value').current(), await open('new-value').current()]).toEqual(['saved', 'new-value']);
    expect(text()).not.toContain('spent-value');
    expect(statSync(home.authFile).mode & 0o777).toBe(0o600);
  });

  test('loses none of twenty keys added at once, and refuses one twice', async () => {
    const { add, text } = setUp();
    await Promise.all(Array.from({ length: 20 }, (_, index) => add(`key-${index}`)));
    expect(new Set(JSON.parse(text()).credential_pool.openai.map((entry) => entry.priority)).size).toBe(20);
    await expect(add('key-3')).rejects.toMatchObject({ code: 'duplicate_key' });
  });
});

describe("Hermes' auth.json", () => {
  const borrowed = [
    { auth_type: 'oauth', priority: 0, source: 'manual:device_code', access_token: 'a-login' },
    { auth_type: 'api_key', priority: 1, source: 'claude_code', access_token: 'another-programs' },
    { auth_type: 'api_key', priority: 2, source: 'env:OLD', access_token: 'an-old-copy' },
  ];
  const own = { id: 'a1', auth_type: 'api_key', priority: 3, source: 'manual', access_token: 'own', request_count: 7 };
  const hermes = {
    version: 1,
    active_provider: 'openai',
    providers: { nous: { agent_key: 'kept' } },
    credential_pool: { xai: [own], anthropic: borrowed, openai: [...borrowed, own] },
    suppressed_sources: { openai: ['env:OPENAI_API_KEY'] },
  };

  test.each([
    ['UTF-8', JSON.stringify(hermes)],
    ['UTF-16', Buffer.from(`\ufeff${JSON.stringify(hermes)}\r\n`, 'utf16le')],
  ])('in %s gives only the keys that the owner added, and keeps the rest', async (_, content) => {
    const { open, add, text, home } = setUp(content);
    expect(await open('suppressed').current()).toBe('own');
    expect(await savedProviders(home)).toEqual(['openai', 'xai']);
    await add('new');
    const credential_pool = { ...hermes.credential_pool, openai: [...borrowed, own, { access_token: 'new' }] };
    expect(JSON.parse(text())).toMatchObject({ ...hermes, credential_pool });
  });

  test.each([
    ['{"credential_pool": {"openai": [', 'auth_file_damaged'],
    ['{"version": 2}', 'newer_format'],
  ])('%s is named and left alone', async (content, code) => {
    const { add, text, home } = setUp(content);
    await expect(add('new')).rejects.toMatchObject({ code, message: expect.stringContaining(home.authFile) });
    expect(text()).toBe(content);
  });
});
