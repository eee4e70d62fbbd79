import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { findHome } from '../../../src/lib/home.js';
import { openAccount } from '../../../src/mcp/oauth/account.js';
import { createAuthorizer } from '../../../src/mcp/oauth/index.js';
import { logIn } from '../../../src/mcp/oauth/login.js';
import { createNet } from '../../../src/net/index.js';
import { createRedactor } from '../../../src/policy/redact.js';
import { startAuthority } from '../../fixtures/oauth/authority.js';
import { startResource } from '../../fixtures/oauth/resource.js';
import { fakeClock } from '../../support/clock.js';
import { scratch } from '../../support/postern.js';

export const HOUR = 3_600_000;

/** Where the stand-in sends the browser, without going there. */
export async function redirectFrom(url) {
  return (await fetch(url, { redirect: 'manual' })).headers.get('location');
}

/** A home, an authority, a server behind it, and the ways to log in and call. Each takes changes to the entry. */
export async function world(authoritySettings) {
  const authority = await startAuthority(authoritySettings);
  const resource = await startResource(authority);
  const net = createNet({});
  onTestFinished(() => net.close());
  const home = findHome({ HOME: scratch() });
  const clock = fakeClock(Date.now());
  const options = { home, clock, redactor: createRedactor([], { shapes: false }), log: () => {} };
  const endpointOf = ({ url = resource.url, oauth = {}, headers = {} }) => ({
    transport: 'http',
    url,
    headers,
    tls: { verify: true },
    oauth: oauth ? { flow: 'browser', timeoutMs: 300_000, ...oauth } : undefined,
  });
  const authorize = createAuthorizer(options);
  const steps = [];
  const told = [];

  const login = ({ name = 'docs', ui, flow, fresh, ...entry } = {}) => {
    const show = async (step) => {
      steps.push(step);
      await (ui?.show ? ui.show(step) : (await fetch(step.url)).text());
    };
    const wholeUi = { signal: new AbortController().signal, tell: (text) => told.push(text), ...ui, show };
    return logIn(openAccount(options, name, endpointOf(entry), net.fetch), wholeUi, { flow, fresh });
  };

  /** A new connection's view of the login, as a function that calls one tool. */
  const connect = async ({ name = 'docs', ...entry } = {}) => {
    const endpoint = endpointOf(entry);
    const authorized = await authorize(name, endpoint, net.fetch);
    return async (tool = 'whoami', signal = undefined) => {
      const body = JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'tools/call', params: { name: tool } });
      const response = await authorized(endpoint.url, { method: 'POST', body, signal });
      return (await response.json()).result.content[0].text;
    };
  };

  const read = (name = 'docs.json') => JSON.parse(readFileSync(join(home.tokens, name), 'utf8'));
  const write = (name, value) => writeFileSync(join(home.tokens, name), JSON.stringify(value));
  const call = async (entry, tool) => (await connect(entry))(tool);
  return { ...options, authorize, authority, resource, steps, told, login, connect, call, read, write };
}
