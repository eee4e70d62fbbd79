import { type Dialect, escapeHtml, isBareAddress, type Span, textOf } from '../markup/blocks.js';

/** Telegram's HTML, which needs three escapes where its MarkdownV2 needs eighteen. */
export const TELEGRAM_HTML: Dialect = {
  maxLength: 4096,
  write({ kind, spans, language }): string {
    if (kind === 'code') {
      const code = escapeHtml(textOf(spans));
      return language ? `<pre><code class="language-${language}">${code}</code></pre>` : `<pre>${code}</pre>`;
    }
    const html = spans.map(writeSpan).join('');
    return kind === 'quote' ? `<blockquote>${html}</blockquote>` : html;
  },
};

function writeSpan(span: Span): string {
  let html = escapeHtml(span.text);
  if (html === '' || isBareAddress(span)) return html;
  if (span.code) return `<code>${html}</code>`;
  if (span.href) html = `<a href="${escapeHtml(span.href).replaceAll('"', '%22')}">${html}</a>`;
  if (span.strike) html = `<s>${html}</s>`;
  if (span.italic) html = `<i>${html}</i>`;
  return span.bold ? `<b>${html}</b>` : html;
}
