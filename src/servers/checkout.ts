import { existsSync } from 'node:fs';
import { rm, rmdir } from 'node:fs/promises';
import { dirname } from 'node:path';
import type { Host } from '../host.js';
import { PosternError } from '../lib/errors.js';
import { move } from '../lib/files.js';
import type { Home } from '../lib/home.js';
import { withLock } from '../lib/lock.js';
import { checkoutFolder } from '../mcp/paths.js';
import { commandEnvironment, ownerEnvironment } from '../sandbox/env.js';
import { runProgram } from '../sandbox/run.js';
import type { SpawnRequest } from '../types/executor.js';

export interface GitSource {
  readonly url: string;
  readonly ref: string;
  /** Shell lines, run in the checkout. */
  readonly bootstrap: readonly string[];
}

const STEP_LIMIT_MINUTES = 10;
const SHOWN_LINES = 15;

export interface Progress {
  readonly signal: AbortSignal;
  /** Told of each step as it starts. */
  onStep?(text: string): void;
}

export interface Checkout extends GitSource {
  readonly server: string;
  /** What a relative `url` starts from. */
  readonly base: string;
}

export async function removeCheckout(home: Home, server: string): Promise<void> {
  const folder = checkoutFolder(home, server);
  await Promise.all([folder, asideOf(folder)].map(discard));
  await rmdir(dirname(folder)).catch(() => {});
}

/**
 * Clones and bootstraps, then runs `finish`. If any of that fails, an earlier checkout is put back.
 * The work is done in the final folder, because a Python environment does not survive a move.
 */
export async function withCheckout(
  host: Pick<Host, 'config' | 'exactRedactor' | 'executor' | 'home'>,
  checkout: Checkout,
  progress: Progress,
  finish: () => Promise<void>,
): Promise<void> {
  const folder = checkoutFolder(host.home, checkout.server);
  const aside = asideOf(folder);
  const replace = async (): Promise<void> => {
    // One that is already aside was left by a killed install, and is the last that worked.
    if (existsSync(folder)) await (existsSync(aside) ? removeFolder(folder) : move(folder, aside));
    try {
      await cloneAndBootstrap(host, checkout, folder, progress);
      await finish();
    } catch (error) {
      await removeFolder(folder);
      if (existsSync(aside)) await move(aside, folder);
      throw error;
    }
    await discard(aside);
  };
  await withLock(folder, replace, { signal: progress.signal }).finally(() => rmdir(dirname(folder)).catch(() => {}));
}

async function cloneAndBootstrap(
  host: Pick<Host, 'config' | 'exactRedactor' | 'executor'>,
  checkout: Checkout,
  folder: string,
  progress: Progress,
): Promise<void> {
  const { url, ref, base, bootstrap } = checkout;
  const { env, settings } = host.config;
  const git = { command: 'git', env: { ...ownerEnvironment(env), GIT_TERMINAL_PROMPT: '0' } };
  const clone = ['-c', 'protocol.ext.allow=never', 'clone', '--quiet', '--no-checkout', '--', url, folder];
  await runStep(host, `git clone ${url}`, { ...git, args: clone, cwd: base }, progress);
  await runStep(
    host,
    `git checkout ${ref}`,
    { ...git, args: ['checkout', '--quiet', ref, '--'], cwd: folder },
    progress,
  );

  const isSecret = (value: string): boolean => host.exactRedactor.redact(value) !== value;
  const scrubbed = { ...commandEnvironment(env, settings.terminal.envPassthrough, isSecret), INSTALL_DIR: folder };
  for (const line of bootstrap) {
    const [command, ...flags] = process.platform === 'win32' ? ['cmd', '/d', '/s', '/c'] : ['sh', '-c'];
    await runStep(host, line, { command, args: [...flags, line], env: scrubbed, cwd: folder }, progress);
  }
}

async function runStep(
  host: Pick<Host, 'executor'>,
  label: string,
  request: SpawnRequest,
  { signal, onStep }: Progress,
): Promise<void> {
  onStep?.(label);
  const result = await runProgram(host.executor, request, { timeoutMs: STEP_LIMIT_MINUTES * 60_000, signal });
  if (result.code === 0) return;
  const how = result.timedOut
    ? `did not end in ${STEP_LIMIT_MINUTES} minutes`
    : `failed (${result.signal ?? `exit code ${result.code}`})`;
  const lines = `${result.stdout}\n${result.stderr}`.split('\n').filter((line) => line.trim());
  const tail = lines.slice(-SHOWN_LINES).map((line) => `  ${line.slice(0, 400)}`);
  throw new PosternError('install_failed', [`\`${label}\` ${how}, so nothing was installed.`, ...tail].join('\n'));
}

/** No server's folder has an @ in its name. */
function asideOf(folder: string): string {
  return `${folder}@before`;
}

/** Renamed first, so that a kill cannot leave half of it to be taken for the last checkout that worked. */
async function discard(folder: string): Promise<void> {
  const doomed = `${folder}@gone`;
  await removeFolder(doomed);
  if (existsSync(folder)) await move(folder, doomed);
  await removeFolder(doomed);
}

function removeFolder(folder: string): Promise<void> {
  return rm(folder, { recursive: true, force: true, maxRetries: 3 });
}
