import { Markdown, type MarkdownTheme } from '@mariozechner/pi-tui';
import { printable } from '../../../../lib/text.js';
import { style } from '../../style.js';

/** Past this, a block is shown as plain text: the parser's time grows faster than its input. */
const LONGEST_BLOCK_CHARS = 20_000;

const THEME: MarkdownTheme = {
  heading: style.cyan,
  link: style.cyan,
  linkUrl: style.dim,
  code: style.cyan,
  codeBlock: (text) => text,
  codeBlockBorder: style.dim,
  quote: style.italic,
  quoteBorder: style.dim,
  hr: style.dim,
  listBullet: style.cyan,
  bold: style.bold,
  italic: style.italic,
  strikethrough: style.strike,
  underline: style.underline,
};

export function renderMarkdown(text: string, width: number): string[] {
  const safe = printable(text);
  if (safe.length > LONGEST_BLOCK_CHARS) return safe.split('\n');
  try {
    return new Markdown(safe, 0, 0, THEME).render(width).map((line) => line.trimEnd());
  } catch {
    // Nested deeper than the parser's stack.
    return safe.split('\n');
  }
}

/** Splits streamed Markdown after its last complete block, whose look no later text can change. */
export function splitFinished(text: string): [finished: string, rest: string] {
  let fence: string | undefined;
  let afterBlank = false;
  let cut = 0;
  let at = 0;
  for (const line of text.split('\n')) {
    if (afterBlank && /^\S/.test(line)) cut = at;
    const marks = /^\s*(`{3,}|~{3,})/.exec(line)?.[1];
    if (fence === undefined) fence = marks;
    else if (marks?.startsWith(fence) && line.trim() === marks) fence = undefined;
    afterBlank = fence === undefined && line.trim() === '';
    at += line.length + 1;
  }
  return [text.slice(0, cut), text.slice(cut)];
}
