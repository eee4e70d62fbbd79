import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { sleep } from '../../../lib/clock.js';
import { errorCode, errorMessage, PosternError } from '../../../lib/errors.js';
import { answerHealthCheck, readinessCheck } from '../../../net/health.js';
import { checkPlace, Refused } from '../../../net/inbound.js';
import { isAway } from '../../../store/away.js';
import type { Store } from '../../../store/index.js';
import type { ClientScope } from '../../../types/clients.js';
import type { Permissions } from '../scope.js';
import { findBearer, principalIdOf } from '../tokens.js';
import { rateLimit } from './http/guard.js';
import { sendJson } from './http/reply.js';
import { route } from './http/route.js';
import { Holder } from './http-sessions.js';
import { CODES, refusal } from './messages.js';
import type { Frame } from './session.js';

const PATH = '/mcp';
const MAX_CONNECTIONS = 4_096;
const STRANGERS_PER_MINUTE = 600;
const REQUEST_LIMIT_MS = 60_000;
/** Longer than clients keep an idle socket, so that it is they who close it and no request meets a closing one. */
const IDLE_SOCKET_MS = 120_000;
const STORE_RETRY_MS = 1_000;

export interface HttpOptions {
  readonly host: string;
  readonly port: number;
  /** Further names for Host and Origin. */
  readonly allowedHosts: readonly string[];
  /** For each token. */
  readonly requestsPerMinute: number;
  readonly store: Pick<Store, 'tokens' | 'events' | 'ping'>;
  permissions(token: ClientScope): Permissions;
  readonly signal: AbortSignal;
}

/** Resolves once it listens. `closed` resolves after the signal has fired and all clients are gone. */
export async function serveHttp(frame: Frame, options: HttpOptions): Promise<{ url: string; closed: Promise<void> }> {
  const { host, port } = options;
  const holders = new Map<string, Holder>();
  const admit = admission(frame, options, holders);
  const server = createServer(
    { requestTimeout: REQUEST_LIMIT_MS, keepAliveTimeout: IDLE_SOCKET_MS },
    (request, response) =>
      admit(request, response)
        .then((holder) => holder && route({ request, response, holder, clock: frame.clock }))
        .catch((error: unknown) => refuse(response, error, frame)),
  );
  server.maxConnections = MAX_CONNECTIONS;
  await once(server.listen(port, host), 'listening').catch((cause: unknown) => {
    const why = errorCode(cause) === 'EADDRINUSE' ? 'the port is in use' : errorMessage(cause);
    throw new PosternError('cannot_listen', `Cannot listen on ${host}:${port}: ${why}. Give --http another.`, {
      cause,
    });
  });
  const closed = dropRevoked(frame, options, holders).then(() => {
    server.close();
    server.closeAllConnections();
  });
  const bound = (server.address() as AddressInfo).port;
  return { url: `http://${host.includes(':') ? `[${host}]` : host}:${bound}${PATH}`, closed };
}

/** Gives no holder for a request that it has answered itself. */
function admission(
  frame: Frame,
  options: HttpOptions,
  holders: Map<string, Holder>,
): (request: IncomingMessage, response: ServerResponse) => Promise<Holder | undefined> {
  const countStranger = rateLimit(STRANGERS_PER_MINUTE, frame.clock);
  const answerReadinessCheck = readinessCheck(options.store.ping, frame.clock);
  return async (request, response) => {
    const { headers, url = '' } = request;
    checkPlace(headers, options.host, options.allowedHosts);
    if (answerHealthCheck(request, response) || answerReadinessCheck(request, response)) return undefined;
    if (url.replace(/\/?(?:\?.*)?$/, '') !== PATH) throw new Refused(404, `MCP is served at ${PATH}.`);
    const token = await findBearer(options.store.tokens, headers.authorization);
    if (!token) {
      countStranger();
      const message = 'A valid bearer token is needed. The owner makes one with: postern token create NAME';
      throw new Refused(401, message, { 'www-authenticate': 'Bearer realm="postern"' });
    }
    let holder = holders.get(token.id);
    if (!holder) {
      const identity = { principalId: principalIdOf(token), may: options.permissions(token.scope) };
      holder = new Holder(frame, identity, options.requestsPerMinute);
      holders.set(token.id, holder);
    }
    holder.admit(response);
    return holder;
  };
}

function refuse(response: ServerResponse, cause: unknown, { redactor, trace }: Frame): void {
  const error = isAway(cause) ? new Refused(503, 'The store is away. Try again.', { 'retry-after': '5' }) : cause;
  const { status, headers } = error instanceof Refused ? error : { status: 500, headers: {} };
  const message = redactor.redact(errorMessage(error));
  trace?.(`refused with ${status}: ${message}`);
  if (response.headersSent) response.destroy();
  else if (status === 500) sendJson(response, status, refusal(undefined, CODES.internal, 'Internal error.'));
  else sendJson(response, status, refusal(undefined, CODES.invalidRequest, message), headers);
}

/** Cuts a token's open streams as soon as any process revokes it, and everyone's if the store cannot say or at the end. */
async function dropRevoked(
  { clock }: Frame,
  { store, signal }: HttpOptions,
  holders: Map<string, Holder>,
): Promise<void> {
  const drop = (ids: string[]): void => {
    for (const id of ids) {
      holders.get(id)?.end();
      holders.delete(id);
    }
  };
  const look = async (): Promise<undefined> => {
    const held = [...holders.keys()];
    const valid = held.length > 0 ? await store.tokens.list() : [];
    drop(held.filter((id) => !valid.some((token) => token.id === id)));
  };
  while (!signal.aborted) {
    await store.events.until(look, signal).catch(() => drop([...holders.keys()]));
    await sleep(STORE_RETRY_MS, signal, clock).catch(() => {});
  }
}
