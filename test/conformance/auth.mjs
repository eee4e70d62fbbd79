import { findHome } from '../../src/lib/home.js';
import { openAccount } from '../../src/mcp/oauth/account.js';
import { createAuthorizer } from '../../src/mcp/oauth/index.js';
import { logIn } from '../../src/mcp/oauth/login.js';

/** The suite's authorization server expects this very address as a client id, and never fetches it. */
const CLIENT_METADATA_URL = 'https://conformance-test.local/client-metadata.json';

export async function prepareAuth({ scenario, context, url, net, name, folder, clock, redactor, log }) {
  const options = { home: findHome({ HOME: folder }), clock, redactor, log };
  const oauth = {
    flow: scenario.startsWith('auth/client-credentials') ? 'client_credentials' : 'browser',
    clientId: context?.client_id,
    clientSecret: context?.client_secret,
    clientMetadataUrl: CLIENT_METADATA_URL,
    timeoutMs: 20_000,
  };
  const endpoint = { transport: 'http', url, headers: {}, tls: { verify: true }, oauth };
  const ui = {
    signal: new AbortController().signal,
    tell: (text) => log('info', text),
    show: async (step) => void (await (await net.fetch(step.url)).text()),
  };
  const login = () => logIn(openAccount(options, name, endpoint, net.fetch), ui, {});
  return { oauth, authorize: createAuthorizer(options), login };
}
