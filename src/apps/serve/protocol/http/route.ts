import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Clock } from '../../../../lib/clock.js';
import { asObject, type Json, type JsonObject, parseJsonExactly } from '../../../../lib/json.js';
import { LEGACY_REVISIONS, STATELESS_REVISION } from '../../../../mcp/connection/revisions.js';
import { Refused, readBody } from '../../../../net/inbound.js';
import type { Holder } from '../http-sessions.js';
import { CODES, idOf, isStateless, MAX_REQUEST_BYTES, refusal } from '../messages.js';
import { mismatchedHeader } from './guard.js';
import { Reply, sendJson } from './reply.js';

const BAD_REQUESTS: readonly unknown[] = [
  CODES.invalidRequest,
  CODES.invalidParams,
  CODES.missingCapability,
  CODES.unsupportedRevision,
];

export interface Visit {
  readonly request: IncomingMessage;
  readonly response: ServerResponse;
  readonly holder: Holder;
  readonly clock: Clock;
}

/** Streamable HTTP, for a request whose token has been checked. */
export async function route(visit: Visit): Promise<void> {
  const { request, response, holder, clock } = visit;
  const sessionId = request.headers['mcp-session-id']?.toString();
  if (request.method === 'POST') return post(visit, sessionId);
  if (sessionId === undefined || (request.method !== 'GET' && request.method !== 'DELETE'))
    throw new Refused(405, 'Use POST.', { allow: 'POST' });
  const session = holder.use(sessionId, response);
  if (request.method === 'GET') return session.listen(new Reply(response, clock));
  holder.close(sessionId);
  response.writeHead(204).end();
}

async function post(visit: Visit, sessionId: string | undefined): Promise<void> {
  const { request, response, holder, clock } = visit;
  const message = parseJsonExactly(await readBody(request, MAX_REQUEST_BYTES));
  if (message === undefined) return sendJson(response, 400, refusal(undefined, CODES.parse, 'The body is not JSON.'));
  const revision = request.headers['mcp-protocol-version'];
  const fields = asObject(message);
  const isGreeting = fields.method === 'initialize';
  if (isStateless(fields) || (revision === STATELESS_REVISION && !isGreeting)) return postStateless(visit, fields);
  if (!isGreeting && revision !== undefined && !LEGACY_REVISIONS.some((known) => known === revision))
    throw new Refused(400, `MCP-Protocol-Version must be one of ${LEGACY_REVISIONS.join(', ')}.`);

  const held = isGreeting ? holder.begin(response) : holder.use(sessionId, response);
  const reply = new Reply(response, clock);
  const send = (related: JsonObject): void => (reply.isOpen ? reply.send(related) : held.push(related));
  const answer = await held.session.receive(message, { send });
  if (answer === undefined) return reply.end(202);
  reply.end(codeOf(answer) === CODES.invalidRequest ? 400 : 200, answer);
}

async function postStateless({ request, response, holder, clock }: Visit, message: JsonObject): Promise<void> {
  const header = mismatchedHeader(request.headers, message);
  if (header) {
    const text = `The header ${header} is missing or differs from the body.`;
    return sendJson(response, 400, refusal(idOf(message), CODES.headerMismatch, text));
  }
  const reply = new Reply(response, clock);
  const closed = new AbortController();
  response.once('close', () => response.writableEnded || closed.abort());
  const answer = await holder.stateless.receive(message, { send: (sent) => reply.send(sent), closed: closed.signal });
  if (answer === undefined) return reply.end(202);
  const code = codeOf(answer);
  reply.end(code === CODES.unknownMethod ? 404 : BAD_REQUESTS.includes(code) ? 400 : 200, answer);
}

function codeOf(answer: Json): Json | undefined {
  return asObject(asObject(answer).error).code;
}
