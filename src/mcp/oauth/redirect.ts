import { timingSafeEqual } from 'node:crypto';
import { sha256 } from '../../lib/ids.js';
import { stripEscapes } from '../../lib/text.js';

const MAX_LINE_LENGTH = 16_384;

export type Pasted =
  | { kind: 'redirect'; parameters: URLSearchParams }
  | { kind: 'skip' }
  | { kind: 'blank' }
  | { kind: 'unusable'; why: string };

/** Whether these are the authority's answer to the login with this `state`. */
export function isAnswer(parameters: URLSearchParams, state: string): boolean {
  const digest = (text: string): Buffer => Buffer.from(sha256(text));
  const ours = timingSafeEqual(digest(parameters.get('state') ?? ''), digest(state));
  return ours && Boolean(parameters.get('code') || parameters.get('error'));
}

/** Reads a redirect as people paste it: whole or only its query, in quotes or brackets. */
export function parsePasted(line: string, state: string): Pasted {
  if (line.length > MAX_LINE_LENGTH) return { kind: 'unusable', why: 'That is too long to be the address.' };
  const text = stripEscapes(line)
    .trim()
    .replace(/^["'<`](.*)["'>`]$/, '$1');
  if (text === '') return { kind: 'blank' };
  if (text.toLowerCase() === 'skip') return { kind: 'skip' };
  const query = text.replace(/^[^?=]*\?/, '').replace(/#.*/, '');
  const parameters = new URLSearchParams(query.replaceAll('&amp;', '&'));
  if (isAnswer(parameters, state)) return { kind: 'redirect', parameters };
  return { kind: 'unusable', why: whyUnusable(parameters) };
}

function whyUnusable(parameters: URLSearchParams): string {
  if (parameters.has('code_challenge')) return 'That is the address to open. Paste the one where the browser ends up.';
  if (!parameters.has('state') || !(parameters.get('code') || parameters.get('error'))) {
    return 'Paste the whole address where the browser ends up, with its code= and state=, or type skip.';
  }
  return 'That address belongs to another login. Open the one above, and paste where the browser ends up.';
}
