import { abortable } from '../../lib/clock.js';
import { PosternError } from '../../lib/errors.js';
import { commandFor } from './account.js';
import type { Account, LoginUi } from './types.js';

const DEFAULT_TIMEOUT_MS = 300_000;

export function patienceMs(account: Account): number {
  return account.endpoint.oauth?.timeoutMs ?? DEFAULT_TIMEOUT_MS;
}

export interface Wait<T> {
  readonly timeoutMs: number;
  /** The answer as it comes by itself. */
  arrives(signal: AbortSignal): Promise<T>;
  /** The answer in a line from the owner, if that holds one. */
  readLine(line: string): T | undefined;
}

/** Waits for whichever answers first, and then calls the other off. */
export async function waitForOwner<T>(account: Account, ui: LoginUi, wait: Wait<T>): Promise<T> {
  const over = new AbortController();
  const signal = AbortSignal.any([ui.signal, over.signal]);
  const cancel = account.clock.after(wait.timeoutMs, () => over.abort(timedOut(account.server, wait.timeoutMs)));
  const arrival = wait.arrives(signal);
  const typed = async (): Promise<T> => {
    for await (const line of ui.lines?.(signal) ?? []) {
      const answer = wait.readLine(line);
      if (answer !== undefined) return answer;
    }
    return arrival;
  };
  try {
    return await abortable(Promise.race([arrival, typed()]), signal);
  } finally {
    cancel();
    over.abort();
  }
}

function timedOut(server: string, timeoutMs: number): PosternError {
  const next = `Run ${commandFor('login', server)} again, or ${commandFor('reauth', server)} if the page showed an error.`;
  return new PosternError('login_timeout', `${server}: the login was not finished in ${timeoutMs / 1000} s. ${next}`);
}
