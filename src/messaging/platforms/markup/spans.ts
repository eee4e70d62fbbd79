import type { Token } from 'markdown-it';
import { mergeUnstyled, type Span, textOf } from './blocks.js';

type Style = Pick<Span, 'bold' | 'italic' | 'strike'>;

/** A longer address goes beside its label, where it can be split. Escaped, this one still fits any message. */
const LONGEST_HIDDEN_ADDRESS = 500;

export function spansOf(tokens: readonly Token[], base: Style): Span[] {
  const spans: Span[] = [];
  const open: Record<string, number> = {};
  let link: { href: string; labelAt: number } | undefined;
  for (const token of tokens) {
    open[token.tag] = (open[token.tag] ?? 0) + token.nesting;
    const style = { bold: base.bold || Boolean(open.strong), italic: Boolean(open.em), strike: Boolean(open.s) };
    if (token.type === 'link_open') link = { href: String(token.attrGet('href')), labelAt: spans.length };
    else if (token.type === 'link_close' && link) {
      spans.push(...linkSpans(textOf(spans.splice(link.labelAt)), link.href, style));
    } else if (token.type === 'image') spans.push(...linkSpans(token.content, String(token.attrGet('src')), style));
    else if (token.type === 'code_inline') spans.push({ text: token.content, code: true });
    else if (token.tag === 'br') spans.push({ text: '\n' });
    else if (token.content !== '') spans.push({ ...style, text: token.content });
  }
  // Each line is two tokens, and finding where to cut a long text goes through its spans many times.
  return mergeUnstyled(spans);
}

/** Only web addresses become links: `tg://user` would ping, and `file:` means nothing on a phone. */
function linkSpans(label: string, href: string, style: Style): Span[] {
  const isWeb = /^https?:\/\/[^\s<>|`]+$/i.test(href);
  const address: Span = isWeb ? { text: href, href } : { text: href };
  if (label === href || label.trim() === '') return [address];
  if (href === '' || href === `mailto:${label}`) return [{ ...style, text: label }];
  if (isWeb && href.length <= LONGEST_HIDDEN_ADDRESS) return [{ ...style, text: label.replaceAll('\n', ' '), href }];
  return [{ ...style, text: label }, { text: ' (' }, address, { text: ')' }];
}
