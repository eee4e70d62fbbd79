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
