import type { IncomingHttpHeaders } from 'node:http';
import type { Clock } from '../../../../lib/clock.js';
import type { JsonObject } from '../../../../lib/json.js';
import { asObject } from '../../../../lib/json.js';
import { Refused } from '../../../../net/inbound.js';
import { META } from '../messages.js';

const MINUTE_MS = 60_000;

/** A bucket that holds a minute's requests and refills evenly. The function throws once it is empty. */
export function rateLimit(perMinute: number, clock: Clock): () => void {
  let left = perMinute;
  let filledAt = clock.now();
  return () => {
    const now = clock.now();
    left = Math.min(perMinute, left + (Math.max(0, now - filledAt) * perMinute) / MINUTE_MS);
    filledAt = now;
    if (left < 1)
      throw new Refused(429, `The limit is ${perMinute} requests a minute.`, {
        'retry-after': String(Math.ceil(60 / perMinute)),
      });
    left--;
  };
}

/** The header that disagrees with a stateless request. A proxy may have decided by the headers alone. */
export function mismatchedHeader(headers: IncomingHttpHeaders, message: JsonObject): string | undefined {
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
