import type { Page } from 'playwright-core';
import { clip } from '../../lib/text.js';

const SHORT_CHARS = 8000;
const FULL_CHARS = 500_000;
const CONTROL =
  /^\s*- '?(?:link|button|textbox|searchbox|checkbox|radio|combobox|listbox|option|menuitem\w*|tab|switch|slider|spinbutton)\b|\[cursor=pointer\]/;
const LANDMARK = /^\s*- '?(?:heading|alert|status|dialog)\b/;
/** A box that only holds others. */
const WRAPPER = /^\s*- generic(?: \[active\])?(?: \[ref=\w+\])?:?$/;

export function isControl(line: string): boolean {
  return CONTROL.test(line);
}

export async function snapshot(page: Page, full: boolean): Promise<string> {
  const lines = (await page.ariaSnapshot({ mode: 'ai' })).split('\n').filter((line) => !WRAPPER.test(line));
  const whole = written(lines);
  if (full || whole.length <= SHORT_CHARS) return clip(whole, FULL_CHARS);
  const kept = lines.filter((line) => isControl(line) || LANDMARK.test(line)).map((line) => line.trim());
  return `${clip(written(kept), SHORT_CHARS)}\n[Headings and controls only. For the text: browser_snapshot with full.]`;
}

function written(lines: readonly string[]): string {
  return lines
    .join('\n')
    .replaceAll(' [cursor=pointer]', '')
    .replace(/\[ref=(\w+)\]/g, '[@$1]');
}
