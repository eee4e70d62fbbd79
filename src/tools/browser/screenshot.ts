import type { Page } from 'playwright-core';
import { isControl } from './snapshot.js';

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
