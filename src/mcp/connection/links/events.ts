import type { RequestId } from '@modelcontextprotocol/client';
import type { NumberWrapper } from '../../../lib/numbers.js';
import { MAX_MESSAGE_BYTES, splitLines } from './lines.js';
import type { Listener } from './link.js';
import { readMessages, reportBroken, reportOversize } from './messages.js';

const NEWLINE = Buffer.from('\n');

/**
 * Sits between a stream of server-sent events and the SDK. It drops an event that is too large while the stream goes
 * on, hands the SDK only messages that were read here, and says which call a server's request came with.
 * `answering` names that call, if any.
 */
export function guardEvents(
  listener: () => Listener | undefined,
  answering: () => RequestId | undefined,
  numbers: NumberWrapper,
): TransformStream<Uint8Array, Uint8Array> {
  let output: Buffer[] = [];
  let eventBytes = 0;
  let type = '';
  let data: string[] = [];

  const overflow = (head: string, tail?: string): void => {
    const id = answering();
    if (id === undefined) reportOversize(listener(), head, tail);
    else listener()?.onUnreadable(id, 'too_large');
  };
  const tidy = (text: string): string[] => {
    // The address for requests, in HTTP+SSE. The SDK parses no event of another type.
    if (type !== '' && type !== 'message') return text.includes('\r') ? [] : text.split('\n', 1);
    const messages = readMessages(text);
    if (messages.length === 0) {
      reportBroken(listener(), text);
      // The event's id still counts, for resuming.
      return [''];
    }
    for (const message of messages) {
      const during = 'method' in message && 'id' in message ? answering() : undefined;
      if (during !== undefined && 'id' in message && message.id !== undefined)
        listener()?.onRelated(message.id, during);
    }
    return messages.map((message) => JSON.stringify(numbers.wrap(message)));
  };
  const take = (line: Buffer): void => {
    const start = line.toString('latin1', 0, 9).replace(/^\xef\xbb\xbf/, '');
    const value = (): string => line.toString('utf8', line.indexOf(':') + 1).replace(/^ |\r$/g, '');
    if (start.startsWith('event:')) type = value();
    if (start.startsWith('data:')) data.push(value());
    // A bare CR would end a line for the SDK, and let data past unread.
    else if (!line.subarray(0, -1).includes(0x0d)) output.push(line, NEWLINE);
  };
  const endEvent = (): void => {
    const events = data.length > 0 ? tidy(data.join('\n')) : [];
    output.push(Buffer.from(events.map((text) => `data: ${text}\n\n`).join('') || '\n'));
    [type, data] = ['', []];
  };
  const push = splitLines({
    onLine(line): void {
      const endsEvent = line.length === 0 || (line.length === 1 && line[0] === 0x0d);
      const wasWithin = eventBytes <= MAX_MESSAGE_BYTES;
      // Comments keep a quiet stream open, and are part of no event.
      eventBytes = endsEvent ? 0 : eventBytes + (line[0] === 0x3a ? 0 : line.length + 1);
      if (endsEvent) endEvent();
      else if (eventBytes <= MAX_MESSAGE_BYTES) take(line);
      else if (wasWithin) {
        data = [];
        overflow('{"result":');
      }
    },
    onOverflow: overflow,
  });

  return new TransformStream({
    transform(chunk, controller): void {
      push(Buffer.from(chunk.buffer, chunk.byteOffset, chunk.length));
      if (output.length > 0) controller.enqueue(Buffer.concat(output));
      output = [];
    },
  });
}
