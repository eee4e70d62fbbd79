// Text as blocks and styled spans, and the pieces from which each platform writes its markup.
import { FORWARDED } from '../../../types/content.js';

/** A run of text in one style. A bare address has itself as its `href`. */
export interface Span {
  readonly text: string;
  readonly bold?: boolean;
  readonly italic?: boolean;
  readonly strike?: boolean;
  readonly code?: boolean;
  readonly href?: string;
}

/** Markdown made flat, as chats show it. Nothing nests, so a block can be cut anywhere and both halves are whole. */
export interface Block {
  readonly kind: 'text' | 'quote' | 'code';
  readonly spans: readonly Span[];
  readonly language?: string;
  /** No blank line comes before it. */
  readonly tight?: boolean;
}

/** How one platform writes blocks. */
export interface Dialect {
  /** In UTF-16 units, which no platform counts fewer of. */
  readonly maxLength: number;
  readonly maxBytes?: number;
  write(block: Block): string;
  /** What even unformatted text needs. */
  escapePlain?(text: string): string;
}

export function textOf(spans: readonly Span[]): string {
  return spans.map((span) => span.text).join('');
}

export function isBareAddress(span: Span): boolean {
  return span.href === span.text;
}

/** The words alone, with each link's address after its label. */
export function plainText(spans: readonly Span[]): string {
  return spans.map((span) => (span.href && !isBareAddress(span) ? `${span.text} (${span.href})` : span.text)).join('');
}

export function sliceBlock(block: Block, from: number, to = Number.POSITIVE_INFINITY): Block {
  const spans: Span[] = [];
  let at = 0;
  for (const span of block.spans) {
    if (at >= to) break;
    const text = span.text.slice(Math.max(0, from - at), to - at);
    if (text === span.text) spans.push(span);
    // Half an address leads nowhere.
    else if (text !== '') spans.push({ ...span, text, href: isBareAddress(span) ? undefined : span.href });
    at += span.text.length;
  }
  return { ...block, spans };
}

/** What needs an escape depends on its neighbours, so they must be in one span. */
export function mergeUnstyled(spans: readonly Span[]): Span[] {
  const isUnstyled = (span: Span): boolean => !(span.bold || span.italic || span.strike || span.code || span.href);
  const merged: Span[] = [];
  for (const span of spans) {
    const last = merged.at(-1);
    if (last && isUnstyled(last) && isUnstyled(span)) merged[merged.length - 1] = { text: last.text + span.text };
    else merged.push(span);
  }
  return merged;
}

// Discord and Slack both put marks around styled text, and neither has an escape inside code.

const ZERO_WIDTH_SPACE = '\u200b';

/** Code between fences that it cannot close by itself. */
export function fenced(code: string, language = ''): string {
  return `\`\`\`${language}\n${code.replace(/`{3,}/g, (run) => [...run].join(ZERO_WIDTH_SPACE))}\n\`\`\``;
}

export function quoted(text: string): string {
  return text.replace(/^/gm, '> ');
}

/** Marks count only within a line and next to a word, so spaces stay outside them. */
export function marked(text: string, marks: readonly (string | false | undefined)[]): string {
  const used = marks.filter(Boolean);
  if (used.length === 0) return text;
  return text.replace(/\S(?:.*\S)?/g, (words) => used.join('') + words + used.toReversed().join(''));
}

/** Writes spans in a row. Where a styled one meets a neighbour in a pair that `clash` matches, they are kept apart. */
export function joinSpans(spans: readonly Span[], write: (span: Span) => string, clash: RegExp): string {
  const written = mergeUnstyled(spans).map(write);
  const clashes = (text: string, index: number): boolean =>
    clash.test((written[index - 1]?.slice(-1) ?? '') + text.charAt(0));
  return written.map((text, index) => (clashes(text, index) ? ZERO_WIDTH_SPACE + text : text)).join('');
}

export function escapeHtml(text: string): string {
  return text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');
}

export function unescapeHtml(text: string): string {
  return text.replaceAll('&lt;', '<').replaceAll('&gt;', '>').replaceAll('&amp;', '&');
}

/** Another's words under the sender's name, which must pass neither for an order nor for a command. */
export function asForwarded(text: string): string {
  return `${FORWARDED}\n${text}`.trim();
}
