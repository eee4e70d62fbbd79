import type { Config } from '../config/load.js';
import { stampOf } from '../config/stamp.js';
import { sleep } from '../lib/clock.js';
import { errorMessage } from '../lib/errors.js';
import { canonicalJson } from '../lib/json.js';
import { PLATFORM_NAMES } from '../types/platform.js';
import type { Host } from './types.js';

const POLL_MS = 1_000;
/** An editor or `git pull` writes in steps, and half a file can be valid with half its rules. */
const SETTLE_MS = 250;

/** Variables that are read once, by what keeps a connection open. */
const READ_AT_START = new RegExp(
  `^(?:POSTERN_STORE_.+|(?:${PLATFORM_NAMES.join('|')})_(?:.+_TOKEN|API_ROOT)|(?:HTTPS?|ALL|NO)_PROXY|OTEL_.+)$`,
  'i',
);

/**
 * Applies changes to the config files until `signal` fires. Polling sees what a watcher misses: a replaced file, a
 * swapped link and a network drive.
 */
export async function followConfig(
  host: Host,
  signal: AbortSignal,
  onOutcome: (problem: string | null) => void = () => {},
): Promise<void> {
  const pause = (ms: number): Promise<boolean> =>
    sleep(ms, signal).then(
      () => true,
      () => false,
    );
  let problem: string | null = null;
  while (await pause(POLL_MS)) {
    const before = host.config;
    const look = async (): Promise<string> => (await Promise.all([...before.stamps.keys()].map(stampOf))).join(' ');
    const seen = await look();
    // What is broken may be a file that the config in force does not know, so a failure is tried again each time.
    if (problem === null && seen === [...before.stamps.values()].join(' ')) continue;
    if (!(await pause(SETTLE_MS)) || (await look()) !== seen) continue;

    const failure = await host.reload({ automatic: true }).then(() => null, errorMessage);
    if (failure !== null && failure === problem) continue;
    if (failure !== null)
      host.notify({ level: 'warning', text: `The earlier configuration stays in force. ${failure}` });
    else if (problem !== null || outline(before) !== outline(host.config))
      host.notify({ level: 'info', text: 'The changed configuration is in force.' });
    problem = failure;
    onOutcome(problem);
  }
}

/** Without the allowlist, which an answer of "always" has just added to. */
function outline({ settings, env }: Config): string {
  return canonicalJson([{ ...settings, commandAllowlist: [] }, env]);
}

/** What differs between two configs and cannot change in a running process. */
export function needingRestart(before: Config, now: Config): string[] {
  const [old, current] = [
    { ...before.env, ...before.withheld },
    { ...now.env, ...now.withheld },
  ];
  // The first machine makes the store's key, and is using it already.
  old.POSTERN_STORE_KEY ??= current.POSTERN_STORE_KEY;
  const changed = Object.keys({ ...old, ...current }).filter((name) => old[name] !== current[name]);
  const { storeUrl } = now.settings;
  const isMoved = before.settings.storeUrl !== storeUrl || changed.some((name) => storeUrl?.includes(name));
  return [...(isMoved ? ['store.url'] : []), ...changed.filter((name) => READ_AT_START.test(name))];
}

/** Differs when a model must be opened again. The embedded one holds gigabytes, and needs no key. */
export function modelStamp({ settings: { model, providers }, env }: Config): string {
  return canonicalJson([model, providers, model.provider === 'local' || env]);
}
