import type { Host } from '../host.js';
import { errorMessage } from '../lib/errors.js';
import { proxyOpener } from '../net/index.js';
import { openNative } from '../sandbox/native/index.js';
import { runProgram } from '../sandbox/run.js';

const PROBE_LIMIT_MS = 10_000;

/** Tries the native sandbox. Undefined where it works. */
export async function whyNoSandbox(
  host: Pick<Host, 'config' | 'executor' | 'knownPaths' | 'workspace'>,
  signal: AbortSignal = new AbortController().signal,
): Promise<string | undefined> {
  const { executor: local, knownPaths, workspace } = host;
  const { env } = host.config;
  try {
    const bare = { read: [], write: [], programs: [], network: false, variables: () => ({}) };
    const executor = await openNative(bare, { local, env, knownPaths, workspace, signal, openProxy: proxyOpener(env) });
    const nothing = { command: 'sh', args: ['-c', ':'], env: {}, cwd: '/' };
    await runProgram(executor, nothing, { timeoutMs: PROBE_LIMIT_MS, signal }).finally(executor.close);
    return undefined;
  } catch (error) {
    signal.throwIfAborted();
    return errorMessage(error);
  }
}
