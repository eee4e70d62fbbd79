import { type Dialect, fenced, isBareAddress, joinSpans, marked, quoted, type Span, textOf } from '../markup/blocks.js';

/** What Discord would take for markup. An underscore inside a word and a star between spaces are not. */
const SPECIAL =
  /[\\`]|(?<! )\*|\*(?! )|(?<![a-z\d])_|_(?![a-z\d])|~(?=~|$)|(?<=~|^)~|\|(?=\|)|(?<=\|)\||\](?=\()|^>|^#(?=#* )|^-(?=# )/gim;

/** Mentions are left as written: every message is sent with `allowed_mentions` empty. */
export const DISCORD_MARKDOWN: Dialect = {
  maxLength: 2000,
  write({ kind, spans, language }): string {
    if (kind === 'code') return fenced(textOf(spans), language);
    const text = joinSpans(spans, writeSpan, /^(\*\*|~~|``)$/);
    return kind === 'quote' ? quoted(text) : text;
  },
};

function writeSpan(span: Span): string {
  if (isBareAddress(span)) return span.text;
  if (span.code && !span.text.includes('``')) {
    return span.text.includes('`') ? `\`\` ${span.text} \`\`` : `\`${span.text}\``;
  }
  const escaped = span.text.replace(SPECIAL, '\\$&');
  const address = span.href?.replaceAll('(', '%28').replaceAll(')', '%29');
  const text = address ? `[${span.text.replace(/[\\`*_~|[\]]/g, '\\$&')}](${address})` : escaped;
  return marked(text, [span.strike && '~~', span.bold && '**', span.italic && '*']);
}
