import { onTestFinished } from 'vitest';
import { openHost } from '../../src/host.js';

/** A user's host in this process, closed with the test. */
export async function hostOf({ env, work }, options) {
  const host = await openHost({ env, workspace: work, notify: () => {}, ...options });
  onTestFinished(host.close);
  return host;
}
