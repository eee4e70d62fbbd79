import { visible } from '../../lib/text.js';
import type { ApprovalRequest } from '../../types/prompter.js';

/** Outside text set off by a bar, so that it cannot pose as ours, with nothing in it hidden. */
export function quoted(text: string): string {
  return visible(text.replace(/\n$/, '')).replace(/^/gm, '  │ ');
}

/** All of what will run, and why it was stopped. */
export function describeRequest({ tool, what, diff, findings, where }: ApprovalRequest): string {
  const why = new Set(findings.map(({ rule, reason }) => `Why: ${visible(reason).replaceAll('\n', ' ')} [${rule}]`));
  const lines = what.split('\n').length;
  // Blank lines can push the start of a command off the screen.
  const length = lines > 15 ? [`It is ${lines} lines long: scroll up to read all of it.`] : [];
  const place = where ? [`Asked on ${visible(`${where.machine}, in ${where.folder}`).replaceAll('\n', ' ')}`] : [];
  const shown = [...(diff ? [quoted(diff)] : []), quoted(what)];
  return [`${visible(tool)} needs approval:`, ...shown, ...length, ...place, ...why].join('\n');
}
