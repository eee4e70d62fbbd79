import type { ModelOptions } from '../../../model/index.js';
import type { Asker } from './confirm.js';

const BAR_WIDTH = 24;

/** The question and the progress bar of the embedded model's first use. */
export function terminalSetup(asker: Asker): NonNullable<ModelOptions['setup']> {
  let shown = '';
  return {
    confirm: async (question) => (await import('./confirm.js')).confirm(asker, question),
    progress(label, done, total) {
      const line = `${progressLine(label, done, total)}${done === total || !total ? '\n' : ''}`;
      if (line !== shown) process.stderr.write(`\r\x1b[K${line}`);
      shown = line;
    },
  };
}

export function progressLine(label: string, done: number, total: number | undefined): string {
  if (!total) return label;
  const bar = '#'.repeat(Math.floor((done / total) * BAR_WIDTH)).padEnd(BAR_WIDTH, '-');
  return `${label} [${bar}] ${Math.floor((done / total) * 100)}%`;
}
