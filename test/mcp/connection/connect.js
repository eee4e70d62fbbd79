import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { parseSettings } from '../../../src/config/parse.js';
import { systemClock } from '../../../src/lib/clock.js';
import { findHome } from '../../../src/lib/home.js';
import { createConnection } from '../../../src/mcp/connection/index.js';
import { createNet } from '../../../src/net/index.js';
import { createRedactor } from '../../../src/policy/redact.js';
import { openLocalExecutor } from '../../../src/sandbox/local.js';
import { findKnownPaths } from '../../../src/types/known-paths.js';
import { scratch } from '../../support/postern.js';

export const textOf = (result) => result.content[0].text;
export const namesOf = (offer) => offer.tools.map((tool) => tool.name);

/** A connection named `fx` to a fixture. `entry` adds keys of config.yaml; the rest replaces connection options. */
export function connectTo(fixture, { entry, ...overrides } = {}) {
  const config = JSON.stringify({ mcp_servers: { fx: { ...fixture.entry, ...entry } } });
  const [server] = parseSettings(config, 'config.yaml').settings.servers;
  const workspace = scratch();
  const home = findHome({ HOME: scratch() });
  const logFile = join(workspace, 'fx.log');
  const executor = openLocalExecutor();
  const net = createNet(overrides.env ?? {});
  const seen = { offers: [], statuses: [], notices: [], reason: undefined };
  const connection = createConnection({
    server,
    resolveEndpoint: async () => server.endpoint,
    authorize: async (_name, _endpoint, fetch) => fetch,
    workspace,
    home,
    knownPaths: findKnownPaths(home, workspace),
    env: { PATH: process.env.PATH },
    logFile,
    executor,
    net,
    clock: systemClock,
    redactor: createRedactor(['hunter2-hunter2']),
    log: () => {},
    callerKey: (caller) => caller,
    onOffer: async (offer) => void seen.offers.push(offer),
    onStatus: (status, reason) => {
      seen.statuses.push(status);
      seen.reason = reason;
    },
    notify: (notice) => seen.notices.push(notice.text),
    ...overrides,
  });
  onTestFinished(async () => {
    await connection.close();
    await Promise.all([executor.close(), net.close()]);
  });
  const { signal } = new AbortController();
  const request = (method, params, options) =>
    connection.request(method, params, { signal, caller: 'ada', ...options });
  return {
    connection,
    seen,
    workspace,
    request,
    ready: () => connection.ready(signal),
    settled: () => connection.settled(signal),
    call: (name, args = {}, options = {}) => request('tools/call', { name, arguments: args }, options),
    serverLog: () => (existsSync(logFile) ? readFileSync(logFile, 'utf8') : ''),
  };
}
