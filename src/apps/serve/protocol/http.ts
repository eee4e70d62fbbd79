// The Streamable HTTP transport: listens, checks the token, and routes each request to its session.
import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { type Clock, sleep } from '../../../lib/clock.js';
import { errorCode, errorMessage, PosternError } from '../../../lib/errors.js';
import { asObject, type Json, type JsonObject, parseJsonExactly } from '../../../lib/json.js';
import { LEGACY_REVISIONS, STATELESS_REVISION } from '../../../mcp/connection/revisions.js';
import { answerHealthCheck, readinessCheck } from '../../../net/health.js';
import { checkPlace, Refused, readBody } from '../../../net/inbound.js';
import { isAway } from '../../../store/away.js';
import type { Store } from '../../../store/index.js';
import type { ClientScope } from '../../../types/clients.js';
import type { Permissions } from '../scope.js';
import { findBearer, principalIdOf } from '../tokens.js';
import { Reply, rateLimit, sendJson, TokenSessions } from './http-sessions.js';
import { CODES, idOf, isStateless, MAX_REQUEST_BYTES, META, refusal } from './messages.js';
import type { ServeContext } from './session.js';

const PATH = '/mcp';
const MAX_CONNECTIONS = 4_096;
const UNAUTHENTICATED_PER_MINUTE = 600;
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
export async function serveHttp(
  context: ServeContext,
  options: HttpOptions,
): Promise<{ url: string; closed: Promise<void> }> {
  const { host, port } = options;
  const byToken = new Map<string, TokenSessions>();
  const authenticate = authenticator(context, options, byToken);
  const server = createServer(
    { requestTimeout: REQUEST_LIMIT_MS, keepAliveTimeout: IDLE_SOCKET_MS },
    (request, response) =>
      authenticate(request, response)
        .then((sessions) => sessions && route({ request, response, sessions, clock: context.clock }))
        .catch((error: unknown) => refuse(response, error, context)),
  );
  server.maxConnections = MAX_CONNECTIONS;
  await once(server.listen(port, host), 'listening').catch((cause: unknown) => {
    const why = errorCode(cause) === 'EADDRINUSE' ? 'the port is in use' : errorMessage(cause);
    throw new PosternError('cannot_listen', `Cannot listen on ${host}:${port}: ${why}. Give --http another.`, {
      cause,
    });
  });
  const closed = dropRevoked(context, options, byToken).then(() => {
    server.close();
    server.closeAllConnections();
  });
  const bound = (server.address() as AddressInfo).port;
  return { url: `http://${host.includes(':') ? `[${host}]` : host}:${bound}${PATH}`, closed };
}

/** Gives the sessions of the request's token, and nothing for a request that it has answered itself. */
function authenticator(
  context: ServeContext,
  options: HttpOptions,
  byToken: Map<string, TokenSessions>,
): (request: IncomingMessage, response: ServerResponse) => Promise<TokenSessions | undefined> {
  const countUnauthenticated = rateLimit(UNAUTHENTICATED_PER_MINUTE, context.clock);
  const answerReadinessCheck = readinessCheck(options.store.ping, context.clock);
  return async (request, response) => {
    const { headers, url = '' } = request;
    checkPlace(headers, options.host, options.allowedHosts);
    if (answerHealthCheck(request, response) || answerReadinessCheck(request, response)) return undefined;
    if (url.replace(/\/?(?:\?.*)?$/, '') !== PATH) throw new Refused(404, `MCP is served at ${PATH}.`);
    const token = await findBearer(options.store.tokens, headers.authorization);
    if (!token) {
      countUnauthenticated();
      const message = 'A valid bearer token is needed. The owner makes one with: postern token create NAME';
      throw new Refused(401, message, { 'www-authenticate': 'Bearer realm="postern"' });
    }
    let sessions = byToken.get(token.id);
    if (!sessions) {
      const identity = { principalId: principalIdOf(token), may: options.permissions(token.scope) };
      sessions = new TokenSessions(context, identity, options.requestsPerMinute);
      byToken.set(token.id, sessions);
    }
    sessions.admit(response);
    return sessions;
  };
}

function refuse(response: ServerResponse, cause: unknown, { redactor, trace }: ServeContext): void {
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
  { clock }: ServeContext,
  { store, signal }: HttpOptions,
  byToken: Map<string, TokenSessions>,
): Promise<void> {
  const drop = (ids: string[]): void => {
    for (const id of ids) {
      byToken.get(id)?.end();
      byToken.delete(id);
    }
  };
  const look = async (): Promise<undefined> => {
    const open = [...byToken.keys()];
    const valid = open.length > 0 ? await store.tokens.list() : [];
    drop(open.filter((id) => !valid.some((token) => token.id === id)));
  };
  while (!signal.aborted) {
    await store.events.until(look, signal).catch(() => drop([...byToken.keys()]));
    await sleep(STORE_RETRY_MS, signal, clock).catch(() => {});
  }
}

const BAD_REQUESTS: readonly unknown[] = [
  CODES.invalidRequest,
  CODES.invalidParams,
  CODES.missingCapability,
  CODES.unsupportedRevision,
];

interface IncomingRequest {
  readonly request: IncomingMessage;
  readonly response: ServerResponse;
  readonly sessions: TokenSessions;
  readonly clock: Clock;
}

/** Streamable HTTP, for a request whose token has been checked. */
async function route(incoming: IncomingRequest): Promise<void> {
  const { request, response, sessions, clock } = incoming;
  const sessionId = request.headers['mcp-session-id']?.toString();
  if (request.method === 'POST') return post(incoming, sessionId);
  if (sessionId === undefined || (request.method !== 'GET' && request.method !== 'DELETE'))
    throw new Refused(405, 'Use POST.', { allow: 'POST' });
  const session = sessions.use(sessionId, response);
  if (request.method === 'GET') return session.listen(new Reply(response, clock));
  sessions.close(sessionId);
  response.writeHead(204).end();
}

async function post(incoming: IncomingRequest, sessionId: string | undefined): Promise<void> {
  const { request, response, sessions, clock } = incoming;
  const message = parseJsonExactly(await readBody(request, MAX_REQUEST_BYTES));
  if (message === undefined) return sendJson(response, 400, refusal(undefined, CODES.parse, 'The body is not JSON.'));
  const revision = request.headers['mcp-protocol-version'];
  const fields = asObject(message);
  const isInitialize = fields.method === 'initialize';
  if (isStateless(fields) || (revision === STATELESS_REVISION && !isInitialize)) return postStateless(incoming, fields);
  if (!isInitialize && revision !== undefined && !LEGACY_REVISIONS.some((known) => known === revision))
    throw new Refused(400, `MCP-Protocol-Version must be one of ${LEGACY_REVISIONS.join(', ')}.`);

  const found = isInitialize ? sessions.begin(response) : sessions.use(sessionId, response);
  const reply = new Reply(response, clock);
  const send = (related: JsonObject): void => (reply.isOpen ? reply.send(related) : found.push(related));
  const answer = await found.session.receive(message, { send });
  if (answer === undefined) return reply.end(202);
  reply.end(codeOf(answer) === CODES.invalidRequest ? 400 : 200, answer);
}

async function postStateless(
  { request, response, sessions, clock }: IncomingRequest,
  message: JsonObject,
): Promise<void> {
  const header = mismatchedHeader(request.headers, message);
  if (header) {
    const text = `The header ${header} is missing or differs from the body.`;
    return sendJson(response, 400, refusal(idOf(message), CODES.headerMismatch, text));
  }
  const reply = new Reply(response, clock);
  const closed = new AbortController();
  response.once('close', () => response.writableEnded || closed.abort());
  const answer = await sessions.stateless.receive(message, { send: (sent) => reply.send(sent), closed: closed.signal });
  if (answer === undefined) return reply.end(202);
  const code = codeOf(answer);
  reply.end(code === CODES.unknownMethod ? 404 : BAD_REQUESTS.includes(code) ? 400 : 200, answer);
}

function codeOf(answer: Json): Json | undefined {
  return asObject(asObject(answer).error).code;
}

/** The header that disagrees with a stateless request. A proxy may have decided by the headers alone. */
function mismatchedHeader(headers: IncomingHttpHeaders, message: JsonObject): string | undefined {
  const { _meta, name, uri } = asObject(message.params);
  const named = { 'tools/call': name, 'prompts/get': name, 'resources/read': uri }[String(message.method)];
  const expected = {
    'mcp-protocol-version': asObject(_meta)[META.revision],
    'mcp-method': message.id === undefined ? undefined : message.method,
    'mcp-name': named,
  };
  const decoded = (value: unknown): unknown => {
    const encoded = /^=\?base64\?(.*)\?=$/.exec(String(value))?.[1];
    return encoded === undefined ? value : Buffer.from(encoded, 'base64').toString();
  };
  return Object.entries(expected).find(
    ([key, value]) => typeof value === 'string' && decoded(headers[key]) !== value,
  )?.[0];
}
