import type { CallPart } from '../types/model.js';
import type { Tool } from '../types/tools.js';

/** The most calls of one reply that run at once. */
const MAX_PARALLEL = 16;

/** Runs the calls of one reply side by side, as far as each tool's `order` allows. */
export async function runInOrder(
  calls: readonly CallPart[],
  toolFor: (call: CallPart) => Tool | undefined,
  run: (call: CallPart) => Promise<void>,
): Promise<void> {
  const started: Promise<unknown>[] = [];
  const lastOfToolset = new Map<string, Promise<unknown>>();
  let lastAlone: Promise<unknown> | undefined;
  for (const call of calls) {
    const { order = 'alone', toolset = '' } = toolFor(call) ?? {};
    const before = order === 'alone' ? started : [lastAlone, lastOfToolset.get(toolset), started.at(-MAX_PARALLEL)];
    const done = Promise.all(before).then(() => run(call));
    started.push(done);
    if (order === 'alone') lastAlone = done;
    if (order === 'toolset') lastOfToolset.set(toolset, done);
  }
  // Nothing may still be running when a failure ends the turn.
  await Promise.allSettled(started);
  await Promise.all(started);
}
