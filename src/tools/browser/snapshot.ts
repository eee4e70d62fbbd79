// A page as an accessibility tree, or as a screenshot.
import type { Page } from 'playwright-core';
import { clip } from '../../lib/text.js';

const SHORT_CHARS = 8000;
const FULL_CHARS = 500_000;
const CONTROL =
  /^\s*- '?(?:link|button|textbox|searchbox|checkbox|radio|combobox|listbox|option|menuitem\w*|tab|switch|slider|spinbutton)\b|\[cursor=pointer\]/;
const LANDMARK = /^\s*- '?(?:heading|alert|status|dialog)\b/;
/** A box that only holds others. */
const WRAPPER = /^\s*- generic(?: \[active\])?(?: \[ref=\w+\])?:?$/;

function isControl(line: string): boolean {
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

const MAX_LABELS = 200;
const LAYER = 'postern-labels';

/** What is in view. With `annotate`, each control of the main frame is labelled with its ref. */
export async function screenshot(page: Page, annotate: boolean): Promise<Buffer> {
  if (!annotate) return page.screenshot();
  const { height = 0 } = page.viewportSize() ?? {};
  const labels = (await page.ariaSnapshot({ mode: 'ai', boxes: true }))
    .split('\n')
    .filter(isControl)
    .flatMap((line) => {
      const [, ref, x, y] = /\[ref=(\w+)\].*\[box=([\d.]+),([\d.]+),/.exec(line) ?? [];
      return ref && Number(y) < height ? [{ ref, x, y }] : [];
    });
  await page.evaluate(`{
    const layer = document.documentElement.appendChild(document.createElement('${LAYER}'));
    for (const { ref, x, y } of ${JSON.stringify(labels.slice(0, MAX_LABELS))}) {
      const label = layer.appendChild(document.createElement('span'));
      label.textContent = '@' + ref;
      label.style.cssText = 'position:fixed;z-index:2147483647;background:#ff0;color:#000;font:bold 11px sans-serif;' +
        'left:' + x + 'px;top:' + Math.max(0, y - 8) + 'px';
    }
  }`);
  return page.screenshot().finally(() => page.evaluate(`document.querySelector('${LAYER}')?.remove()`));
}
