import type { RequestId } from '@modelcontextprotocol/client';
import type { HttpEndpoint } from '../../../config/settings.js';
import { PosternError } from '../../../lib/errors.js';
import { isJsonObject, parseJson } from '../../../lib/json.js';
import type { NumberWrapper } from '../../../lib/numbers.js';
import type { Fetch } from '../../../lib/runtime.js';
import { oneLine } from '../../../lib/text.js';
import { HttpError, NotSent, tooLarge } from '../errors.js';
import { guardEvents } from './events.js';
import { MAX_MESSAGE_BYTES } from './lines.js';
import type { Listener } from './link.js';
import { readMessages } from './messages.js';

type Guard = {
  readonly server: string;
  readonly endpoint: HttpEndpoint;
  readonly numbers: NumberWrapper;
  listener(): Listener | undefined;
};

const MAX_ERROR_BYTES = 64 * 1024;

/** The fetch that the SDK's transports get: it adds the configured headers, limits sizes and names failures. */
export function guardFetch(fetch: Fetch, guard: Guard): Fetch {
  return async (url, init = {}) => {
    const headers = withConfigured(new Headers(init.headers), guard);
    const response = await fetch(url, {
      ...init,
      headers,
      ...(typeof init.body === 'string' && { body: guard.numbers.unwrapText(init.body) }),
    });
    const { status, body } = response;
    if (status >= 400) return failed(response, headers, requestId(init.body), guard);
    if (body === null) return response;

    const type = response.headers.get('content-type')?.toLowerCase() ?? '';
    const rebuilt = (content: string | ReadableStream): Response => new Response(content, response);
    if (type.startsWith('text/event-stream')) {
      return rebuilt(body.pipeThrough(guardEvents(guard.listener, () => requestId(init.body), guard.numbers)));
    }
    const { text, whole } = await readUpTo(response, MAX_MESSAGE_BYTES);
    if (!whole) throw tooLarge(guard.server);
    const id = requestId(init.body);
    const messages = readMessages(text);
    if (status !== 200 || guard.endpoint.transport === 'sse' || id === undefined)
      return Object.assign(rebuilt(text), { json: async () => messages });
    const answers = messages.some((message) => !('method' in message) && String(message.id) === String(id));
    if (answers) return jsonReply(messages, response);
    if (type.includes('json')) {
      throw new HttpError(status, `${guard.server}: the reply does not answer the request: ${describeBody(text)}`);
    }
    const found = `${type.split(';')[0] || 'something'} that is not MCP`;
    throw new HttpError(status, `${guard.server}: the address answered with ${found}. Check url; many end in /mcp.`);
  };
}

function withConfigured(headers: Headers, { server, endpoint }: Guard): Headers {
  for (const [name, value] of Object.entries(endpoint.headers)) {
    try {
      if (!headers.has(name)) headers.set(name, value);
    } catch {
      // The platform's own message would show the value.
      throw new PosternError(
        'bad_header',
        `${server}: the header "${name}" holds a character that HTTP forbids. Look for a line break in its value.`,
      );
    }
  }
  return headers;
}

async function failed(
  response: Response,
  sent: Headers,
  id: RequestId | undefined,
  { server, endpoint }: Guard,
): Promise<Response> {
  const { status } = response;
  const { text } = await readUpTo(response, MAX_ERROR_BYTES).catch(() => ({ text: '' }));
  if (status === 401) {
    const step = sent.has('authorization') && !endpoint.oauth ? 'Check its Authorization header, or run' : 'Run';
    throw new PosternError('needs_login', `${server}: needs a login (HTTP 401). ${step}: postern mcp login ${server}`);
  }
  // The stateless revision gives its JSON-RPC errors an HTTP status too. Older servers make up an id.
  const messages = status < 500 && sent.has('mcp-method') ? readMessages(text) : [];
  if (messages.some((message) => 'error' in message && message.id === id)) return jsonReply(messages, response);

  const detail = describeBody(text) || response.statusText;
  const inSession = sent.has('mcp-session-id') || (endpoint.transport === 'sse' && sent.has('mcp-protocol-version'));
  // The specification says 404. Servers built from the SDKs' examples say 400.
  if (inSession && (status === 404 || status === 410 || (status === 400 && /session|not initialized/i.test(detail)))) {
    throw new NotSent(`${server}: the server does not know its session any more (HTTP ${status}).`);
  }
  const wait = response.headers.get('retry-after');
  throw new HttpError(
    status,
    `${server}: HTTP ${status}: ${detail}${wait ? ` (Retry-After: ${oneLine(wait, 40)})` : ''}`,
  );
}

function describeBody(text: string): string {
  const body = parseJson(text);
  const message = isJsonObject(body) && isJsonObject(body.error) ? body.error.message : undefined;
  if (typeof message === 'string') return oneLine(message, 1000);
  return text.trimStart().startsWith('<') ? '' : oneLine(text, 1000);
}

/** Spares a large reply from being written out and parsed a second time. */
function jsonReply(messages: unknown, original: Response): Response {
  const headers = new Headers(original.headers);
  headers.set('content-type', 'application/json');
  return Object.assign(new Response(null, { headers }), { json: async () => messages });
}

async function readUpTo(response: Response, maxBytes: number): Promise<{ text: string; whole: boolean }> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of response.body ?? []) {
    size += chunk.length;
    if (size > maxBytes) return { text: Buffer.concat([...chunks, chunk], MAX_ERROR_BYTES).toString(), whole: false };
    chunks.push(chunk);
  }
  return { text: Buffer.concat(chunks).toString(), whole: true };
}

function requestId(body: RequestInit['body']): RequestId | undefined {
  const [message] = typeof body === 'string' ? readMessages(body) : [];
  return message && 'method' in message && 'id' in message ? message.id : undefined;
}
