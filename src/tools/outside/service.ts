// Calls a service that the owner has set up.
import { abortable, type Clock } from '../../lib/clock.js';
import { withinTime } from '../../lib/deadline.js';
import { PosternError } from '../../lib/errors.js';
import { isJsonObject, type Json, type JsonObject, parseJson } from '../../lib/json.js';
import { oneLine } from '../../lib/text.js';
import { boundedBytes } from '../../net/body.js';
import type { ToolContext } from '../context.js';

export type Limit = { what: string; ms: number; setting?: string };

export interface ServiceRequest {
  readonly service: string;
  /** As the setting has it. */
  readonly base: string;
  readonly path: string;
  readonly headers?: Record<string, string>;
  /** With one, the request is a POST. */
  readonly body?: JsonObject | FormData;
  readonly timeoutMs: number;
  /** What to do when the service turns the caller away. */
  readonly advice: string;
}

const MAX_REPLY_BYTES = 32 << 20;
/** Brave answers a bad key with 422. */
const TURNED_AWAY = [401, 403, 422];

export async function withDeadline<T>(
  { what, ms, setting }: Limit,
  caller: AbortSignal,
  clock: Clock,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const message = `${what} did not answer in ${ms / 1000} s${setting ? ` (${setting})` : ''}.`;
  const error = (): Error => new PosternError('timeout', message);
  return withinTime({ clock, ms, signal: caller, error }, (signal) => abortable(work(signal), signal));
}

/** The body of a successful reply from a service that the owner has set up. Nothing is retried, since calls cost money. */
export async function callService(request: ServiceRequest, context: ToolContext): Promise<Buffer> {
  const { service, body, advice } = request;
  const url = (await context.expand(request.base)).trim().replace(/\/+$/, '') + request.path;
  const isJson = body !== undefined && !(body instanceof FormData);
  return withDeadline({ what: service, ms: request.timeoutMs }, context.signal, context.clock, async (signal) => {
    const response = await context.net.fetch(url, {
      method: body ? 'POST' : 'GET',
      headers: { ...request.headers, ...(isJson && { 'content-type': 'application/json' }) },
      body: isJson ? JSON.stringify(body) : body,
      signal,
    });
    const bytes = await boundedBytes(response, MAX_REPLY_BYTES, `The reply of ${service} is too large.`);
    if (response.ok) return bytes;
    const reason = oneLine(reasonIn(parseJson(bytes.toString())) ?? '', 300).replace(/\.$/, '');
    const next = TURNED_AWAY.includes(response.status) ? ` ${advice}` : '';
    const message = `${service} answered HTTP ${response.status}${reason && `: ${reason}`}.${next}`;
    throw new PosternError('service_failed', message);
  });
}

/** Each service nests its message in another order of these fields. */
function reasonIn(body: Json | undefined, depth = 3): string | undefined {
  if (typeof body === 'string') return body;
  return isJsonObject(body) && depth > 0 ? reasonIn(body.message ?? body.error ?? body.detail, depth - 1) : undefined;
}

export function replyObject(bytes: Buffer, service: string): JsonObject {
  const reply = parseJson(bytes.toString());
  if (isJsonObject(reply)) return reply;
  throw new PosternError('service_failed', `${service} did not answer with JSON. Check its address.`);
}
