// What follows a send that failed: another attempt, or a word to the chat. A gap is worse than a double.

import { basename } from 'node:path';
import { backoffMs } from '../lib/clock.js';
import type { LeasedItem, OutboxItem, Settlement } from '../store/messaging/outbox.js';
import type { OutgoingText, Platform, PlatformFailure } from '../types/platform.js';

export type Failure = { readonly failure: PlatformFailure; readonly message: string; readonly waitMs: number };

/** `pauseMs` holds back everything for that chat. */
export type NextStep = { readonly settlement: Settlement; readonly pauseMs: number };

/** After so many attempts with no clear answer, the fault may lie with the message and not with the platform. */
export const MAX_DOUBTS = 10;

// Neither holds a character that is markup on any platform.
const REPEAT_MARK = '(Possible repeat)\n';
export const REPEAT_AHEAD = '(Possible repeat: the next message)';

const FIRST_PAUSE_MS = 500;
const LONGEST_PAUSE_MS = 60_000;
const MAX_EDIT_ATTEMPTS = 3;

export function afterFailure(
  { item: tried, attempts }: Pick<LeasedItem, 'item' | 'attempts'>,
  wasEdit: boolean,
  { failure, message: error, waitMs }: Failure,
): NextStep {
  const item = failure === 'in_doubt' ? { ...tried, doubts: (tried.doubts ?? 0) + 1 } : tried;
  const again = (next: OutboxItem, pauseMs: number, counted: number): NextStep => ({
    settlement: { status: 'queued', error, item: next, attempts: counted },
    pauseMs,
  });
  const nextPauseMs = backoffMs(attempts, { firstMs: FIRST_PAUSE_MS, longestMs: LONGEST_PAUSE_MS });
  if (failure === 'rate_limited') return again(item, Math.max(waitMs, FIRST_PAUSE_MS), attempts);
  if (failure === 'markup' && item.kind === 'text' && !item.plain) {
    return again({ ...item, plain: true }, 0, attempts);
  }
  // A notice outlasts a bad token, so that the chat hears of its gap once the token is mended.
  const isPassing = failure === 'not_sent' || failure === 'in_doubt' || (failure === 'fatal' && item.role === 'notice');
  if (wasEdit && item.kind === 'text' && failure !== 'fatal') {
    if (isPassing && attempts + 1 < MAX_EDIT_ATTEMPTS) return again(item, nextPauseMs, attempts + 1);
    const { replaces, ...fresh } = item;
    if (!item.editOnly) return again({ ...fresh, discards: replaces }, 0, 0);
  } else if (isPassing) return again(item, nextPauseMs, attempts + 1);
  return { settlement: { status: 'failed', error }, pauseMs: 0 };
}

/** Undefined where the mark leaves no room for the text. */
export function markedAsRepeat(message: OutgoingText, { limits }: Platform): OutgoingText | undefined {
  const text = REPEAT_MARK + message.text;
  return text.length <= limits.textLength && Buffer.byteLength(text) <= (limits.textBytes ?? Number.POSITIVE_INFINITY)
    ? { ...message, text }
    : undefined;
}

/** It quotes nothing of a text, whose words may be what was refused. */
export function gapNotice(item: OutboxItem, error: string): string {
  const outcome = `${item.doubts ? 'may not have arrived' : 'could not be delivered'}. ${error}`;
  if (item.kind === 'file') return `The file \`${basename(item.path)}\` ${outcome}`;
  if (item.buttons) return `A request for approval ${outcome}\nTo see it, run: \`postern approvals list\``;
  return `A message of mine, or a part of it, ${outcome}\n/again sends the last answer again.`;
}
