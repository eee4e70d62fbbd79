import { tmpdir } from 'node:os';
import { errorMessage } from '../lib/errors.js';
import { removeDeadScratch, removeLeftovers } from '../lib/leftovers.js';
import type { Foundation } from './types.js';

const FIRST_AFTER_MS = 60_000;
const EVERY_MS = 3_600_000;
const BETWEEN_BATCHES_MS = 1_000;

/**
 * Prunes the store in the background, and never at the start. The function that it gives stops that, after one batch
 * if the run was too short for any.
 */
export function keepPruning(base: Pick<Foundation, 'store' | 'config' | 'clock' | 'log'>): () => Promise<void> {
  let latest: Promise<boolean> | undefined;
  let isStopped = false;
  const prune = (): Promise<boolean> =>
    base.store.prune(base.config.settings.retention).catch((error: unknown) => {
      base.log('warning', `Old records could not be deleted: ${errorMessage(error)}`);
      return false;
    });
  const step = async (): Promise<void> => {
    latest = prune();
    const hasMore = await latest;
    if (!isStopped) callOff = stepAfter(hasMore ? BETWEEN_BATCHES_MS : EVERY_MS);
  };
  const stepAfter = (ms: number): (() => void) => base.clock.after(ms, step, { background: true });
  let callOff = stepAfter(FIRST_AFTER_MS);
  return async () => {
    isStopped = true;
    callOff();
    await (latest ?? prune());
  };
}

/** Removes what killed processes have left, every hour and never at the start. The function that it gives does so a last time. */
export function keepSweeping({ home, clock }: Pick<Foundation, 'home' | 'clock'>): () => Promise<unknown> {
  const sweep = (): Promise<unknown> =>
    Promise.all([
      ...[home.root, home.tokens].map(removeLeftovers),
      ...[...new Set([tmpdir(), '/tmp'])].map(removeDeadScratch),
    ]);
  const step = (): void => {
    void sweep();
    callOff = clock.after(EVERY_MS, step, { background: true });
  };
  let callOff = clock.after(FIRST_AFTER_MS, step, { background: true });
  return () => {
    callOff();
    return sweep();
  };
}
