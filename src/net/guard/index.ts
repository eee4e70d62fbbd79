// Keeps requests to addresses that a model or a page chose away from this machine and private networks.
import type { LookupAddress } from 'node:dns';
import { lookup } from 'node:dns/promises';
import { connect, isIP, type LookupFunction, type Socket } from 'node:net';
import { abortable } from '../../lib/clock.js';
import { PosternError } from '../../lib/errors.js';
import type { Environment, Fetch } from '../../lib/runtime.js';
import { type AddressRules, refuseDestination, refuseHost } from '../../policy/addresses.js';
import { requestFailure } from '../failure.js';
import { fetchOver } from '../fetch.js';
import { bareHost, proxyFor } from '../proxy.js';
import { openRoutes, type Routes } from '../routes.js';
import { loadCertificates } from '../tls.js';
import { connected, tunnel } from './tunnel.js';

/** All the addresses of a name. */
export type Resolver = (host: string) => Promise<LookupAddress[]>;

export interface GuardOptions {
  readonly env: Environment;
  rules(): Promise<AddressRules>;
  readonly resolve?: Resolver;
}

/** Connections to where a model or a page chose. A refusal has the code `address_refused`. */
export interface GuardedNet extends Routes {
  /** Judges each redirect too. */
  readonly fetch: Fetch;
  /** A bare connection to the host and port of `url`. */
  connect(url: URL, signal: AbortSignal): Promise<Socket>;
}

export function openGuardedNet(options: GuardOptions): GuardedNet {
  const { env } = options;
  const routes = openRoutes(env, () => loadCertificates(env));
  const guarded: Routes = {
    start: async (url, request) => routes.start(url, { ...request, lookup: await admit(url, options) }),
    close: routes.close,
  };
  return {
    ...guarded,
    fetch(input, init) {
      // A look-up cannot be cancelled.
      const response = fetchOver(guarded)(input, init);
      return init?.signal ? abortable(response, init.signal) : response;
    },
    async connect(url, signal) {
      const pinned = await admit(url, options);
      const proxy = proxyFor(url, env);
      const socket = proxy
        ? tunnel(proxy, `${url.hostname}:${portOf(url)}`, env, signal)
        : connected(connect({ host: bareHost(url), port: portOf(url), lookup: pinned, signal }));
      return socket.catch((cause: unknown) => {
        throw requestFailure(cause, url, false);
      });
    },
  };
}

/**
 * Looks the name up once and gives the socket that answer, so that a second one cannot differ from what was judged.
 * A proxy looks names up for itself, and may know some that this machine does not.
 */
async function admit(url: URL, options: GuardOptions): Promise<LookupFunction | undefined> {
  const { resolve = (name: string): Promise<LookupAddress[]> => lookup(name, { all: true }) } = options;
  const [host, port, rules] = [bareHost(url).replace(/(?<!\.)\.+$/, ''), portOf(url), await options.rules()];
  refuseIf(refuseHost(host, rules));
  const isProxied = proxyFor(url, options.env) !== undefined;
  const found = isIP(host)
    ? [{ address: host, family: isIP(host) }]
    : await resolve(host).catch((cause: unknown) => {
        if (isProxied) return [];
        throw requestFailure(cause, url, false);
      });
  const refusals = found.map(({ address }) => refuseDestination({ host, port, address }, rules));
  if (isProxied) return refuseIf(refusals.find(Boolean));
  const allowed = found.filter((_, at) => refusals[at] === undefined);
  const [first] = allowed;
  if (!first) return refuseIf(refusals[0] ?? `${host} has no address.`);
  return (_name, { all }, done) => {
    // Node expects the answer later, and loses a socket's first error otherwise.
    setImmediate(() => (all ? done(null, allowed) : done(null, first.address, first.family)));
  };
}

function refuseIf(reason: string | undefined): undefined {
  if (reason) throw new PosternError('address_refused', reason);
}

function portOf(url: URL): number {
  return Number(url.port || (url.protocol === 'https:' ? 443 : 80));
}
