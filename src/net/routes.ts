import { setMaxListeners } from 'node:events';
import type { Agent, ClientRequest, RequestOptions } from 'node:http';
import type { RequestOptions as SecureOptions } from 'node:https';
import type { Environment } from '../lib/runtime.js';
import { bareHost, proxyFor, serverNameOf } from './proxy.js';
import type { Certificates } from './tls.js';

/** Pools of sockets that share one set of certificates, each request going direct or through its proxy. */
export interface Routes {
  start(
    url: URL,
    options: Pick<RequestOptions, 'method' | 'lookup'> & { headers: Record<string, string> },
  ): Promise<ClientRequest>;
  close(): void;
}

/**
 * `timeout` drops an idle pooled socket, and nothing else here: it is below the five seconds after which common
 * servers drop theirs, so that a request is not written to a socket that is just being closed.
 */
const POOL = { keepAlive: true, timeout: 4000 };

export function openRoutes(env: Environment, loadCertificates: () => Promise<Certificates>): Routes {
  const agents = new Map<string, Agent>();
  // Ends tunnels that a proxy has not answered yet, which are in no pool.
  const closed = new AbortController();
  setMaxListeners(0, closed.signal);
  let certificates: Certificates | undefined;
  const agent = (key: string, make: () => Agent): Agent => {
    const found = agents.get(key) ?? make();
    agents.set(key, found);
    return found;
  };

  return {
    async start(url, options): Promise<ClientRequest> {
      const proxy = proxyFor(url, env);
      const target = proxy && url.protocol === 'http:' ? throughProxy(url, proxy, options.headers) : addressOf(url);
      if (target.protocol === 'http:') {
        // An import would touch every export, and in newer Nodes one of them loads all of the built-in fetch.
        const http = process.getBuiltinModule('node:http');
        return http.request({ ...options, ...target, agent: agent('http', () => new http.Agent(POOL)) });
      }
      const https = process.getBuiltinModule('node:https');
      certificates ??= await loadCertificates();
      const secure = { ...options, ...target, ...certificates.options };
      if (proxy === undefined || url.protocol === 'http:') {
        return https.request({ ...secure, agent: agent('https', () => new https.Agent(POOL)) });
      }
      const { HttpsProxyAgent } = await import('./tunnel.js');
      const { checkServerIdentity } = process.getBuiltinModule('node:tls');
      const toProxy = { ...POOL, ca: certificates.authorities, signal: closed.signal };
      return https.request({
        ...secure,
        // The agent would hold the certificate of a numeric address against the proxy's name.
        checkServerIdentity: (_name, certificate) => checkServerIdentity(bareHost(url), certificate),
        agent: agent(proxy.href, () => new HttpsProxyAgent(proxy, toProxy)),
      });
    },
    close(): void {
      for (const pool of agents.values()) pool.destroy();
      agents.clear();
      closed.abort();
    },
  };
}

function addressOf(url: URL): RequestOptions {
  return { protocol: url.protocol, hostname: bareHost(url), port: url.port, path: url.pathname + url.search };
}

/** Plain HTTP is handed to the proxy whole: many refuse to tunnel to any port but 443. */
function throughProxy(url: URL, proxy: URL, headers: Record<string, string>): SecureOptions {
  return {
    ...addressOf(proxy),
    servername: serverNameOf(proxy),
    path: url.origin + url.pathname + url.search,
    headers: { ...headers, host: url.host, ...(proxy.username && { 'proxy-authorization': basicLogin(proxy) }) },
  };
}

export function basicLogin({ username, password }: URL): string {
  return `Basic ${Buffer.from(`${decodeURIComponent(username)}:${decodeURIComponent(password)}`).toString('base64')}`;
}
