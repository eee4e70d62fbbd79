import {
  type Dialect,
  escapeHtml,
  fenced,
  isBareAddress,
  joinSpans,
  marked,
  quoted,
  type Span,
  textOf,
} from '../markup/blocks.js';

/** Every ping is written between angle brackets, so escaping those, in plain text too, leaves none. */
export const SLACK_MRKDWN: Dialect = {
  // The most that a section holds, which is where the text of a message with buttons goes.
  maxLength: 3000,
  // chat.update takes 4,000 characters. Counting bytes is safe whichever way Slack counts them.
  maxBytes: 4000,
  escapePlain: escapeHtml,
  write({ kind, spans }): string {
    if (kind === 'code') return fenced(escapeHtml(textOf(spans)));
    const text = joinSpans(spans, writeSpan, /^([\p{L}\p{N}*_~`][*_~`]|[*_~`][\p{L}\p{N}])$/u);
    return kind === 'quote' ? quoted(text) : text;
  },
};

function writeSpan(span: Span): string {
  // Slack has no escape for backticks, but with a zero-width space among them they open no fence.
  const text = escapeHtml(span.text).replace(/`(?=``)/g, '`\u200b');
  if (isBareAddress(span)) return `<${text}>`;
  if (span.code) return text.includes('`') ? text : `\`${text}\``;
  const linked = span.href ? `<${escapeHtml(span.href)}|${text}>` : text;
  return marked(linked, [span.strike && '~', span.bold && '*', span.italic && '_']);
}
