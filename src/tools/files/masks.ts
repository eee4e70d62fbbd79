import { diffArrays } from 'diff';
import type { Redactor } from '../../lib/runtime.js';
import { withoutUnseen } from './view.js';

/** Lines of a file from index `start`, and the lines that a model is shown in their place. */
export type MaskedBlock = { start: number; real: string[]; shown: string[] };

const ALIGN_MS = 2000;

/** Redacts the lines as one text, since a private key is known only by the lines around it. */
export function maskedBlocks(lines: string[], redactor: Redactor): MaskedBlock[] {
  const text = lines.join('\n');
  const redacted = redactor.redact(text);
  if (redacted === text) return [];
  const shown = redacted.split('\n');
  if (shown.length === lines.length) {
    return lines.flatMap((line, start) =>
      line === shown[start] ? [] : [{ start, real: [line], shown: shown.slice(start, start + 1) }],
    );
  }
  const changes = diffArrays(lines, shown, { timeout: ALIGN_MS });
  if (!changes) return [{ start: 0, real: lines, shown }];
  const blocks: MaskedBlock[] = [];
  let start = 0;
  let open: MaskedBlock | undefined;
  for (const { added, removed, value } of changes) {
    if (added || removed) {
      open ??= { start, real: [], shown: [] };
      if (blocks.at(-1) !== open) blocks.push(open);
      open[added ? 'shown' : 'real'] = value;
    } else open = undefined;
    if (!added) start += value.length;
  }
  return blocks;
}

/**
 * The lines as a model may see them, each at its own index. One that a mask has swallowed is undefined.
 * Secrets are found without hidden characters, as an edit finds them, so that a mask can be written back.
 */
export function shownLines(lines: string[], redactor: Redactor): (string | undefined)[] {
  const result: (string | undefined)[] = [...lines];
  for (const { start, real, shown } of maskedBlocks(lines.map(withoutUnseen), redactor)) {
    for (const index of real.keys()) result[start + index] = shown[index];
  }
  return result;
}
