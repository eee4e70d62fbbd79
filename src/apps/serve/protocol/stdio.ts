// The stdio transport: one client, one message a line.
import type { Readable, Writable } from 'node:stream';
import { sleep } from '../../../lib/clock.js';
import { type Json, parseJsonExactly, stringifyJson } from '../../../lib/json.js';
import { splitLines } from '../../../mcp/connection/transports/messages.js';
import type { Permissions } from '../scope.js';
import { CODES, MAX_REQUEST_BYTES, MAX_UNREAD_BYTES, refusal } from './messages.js';
import { ClientSession, type ServeContext } from './session.js';

/** For a script that writes its requests and closes the pipe at once. */
const LAST_REPLIES_MS = 1_000;

export interface StdioOptions {
  readonly may: Permissions;
  readonly input: Readable;
  readonly output: Writable;
  readonly signal: AbortSignal;
}

/** Serves one client until its input ends or the signal fires. */
export async function serveStdio(context: ServeContext, { may, input, output, signal }: StdioOptions): Promise<void> {
  const send = (message: Json | undefined): void => {
    if (output.writableLength > MAX_UNREAD_BYTES) input.destroy();
    else if (message !== undefined) output.write(`${stringifyJson(message)}\n`);
  };
  const session = new ClientSession(context, { principalId: 'client:stdio', may }, send);
  const unanswered = new Set<Promise<unknown>>();
  const onLine = (line: Buffer): void => {
    const text = line.toString().trim();
    if (text === '') return;
    const message = parseJsonExactly(text);
    const reply =
      message === undefined
        ? Promise.resolve(refusal(undefined, CODES.parse, 'This line is not JSON.'))
        : session.receive(message, { send });
    const answered = reply.then(send).finally(() => unanswered.delete(answered));
    unanswered.add(answered);
  };
  const onOverflow = (head: string, tail?: string): void => {
    if (tail === undefined) return;
    const id = /^[^{]*\{[^{]*"id"\s*:\s*(\d+|"[^"]*")/.exec(head) ?? /"id"\s*:\s*(\d+|"[^"]*")\s*\}\s*$/.exec(tail);
    const message = `A request may have at most ${MAX_REQUEST_BYTES / 1024 / 1024} MiB.`;
    send({ ...refusal(undefined, CODES.invalidRequest, message), id: parseJsonExactly(id?.[1] ?? '') ?? null });
  };
  const take = splitLines({ onLine, onOverflow }, MAX_REQUEST_BYTES);

  await new Promise<void>((resolve) => {
    input.on('data', take);
    for (const event of ['end', 'close', 'error']) input.once(event, () => resolve());
    if (signal.aborted) resolve();
    else signal.addEventListener('abort', () => resolve(), { once: true });
  });
  input.off('data', take);
  take(Buffer.from('\n'));
  const patience = AbortSignal.any([signal, session.gone]);
  await Promise.race([Promise.all(unanswered), sleep(LAST_REPLIES_MS, patience, context.clock).catch(() => {})]);
  session.end();
}
