import { mergeUnstyled, type Span } from './blocks.js';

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
