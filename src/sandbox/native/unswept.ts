// A note on disk that commands are running, so that the next postern undoes what a killed one had no time to.
import { mkdirSync, readdirSync, renameSync, rmSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { errorMessage } from '../../lib/errors.js';
import { isAbandoned, newOwnerName } from '../../lib/lock-owner.js';
import { isFolder } from '../../lib/paths.js';
import type { Environment } from '../../lib/runtime.js';
import type { Executor } from '../../types/executor.js';
import type { KnownPaths } from '../../types/findings.js';

export interface Unswept {
  readonly roots: readonly string[];
  readonly writable: readonly string[];
  readonly hooksPaths: readonly string[];
  /** The user's protected files, each with where it leads if it is a link. */
  readonly known: Readonly<Record<string, string>>;
}

const VERSION = 1;
const HEARTBEAT_MS = 1000;
/** What changed later than this after the last heartbeat is the user's work. */
const LAST_MOMENTS_MS = 5000;

const notesIn = ({ posternHome }: KnownPaths): string => join(posternHome, 'cache/unswept');

/** The function that it gives takes what the note is to say now, or nothing once no command is left to answer for. */
export function keepNote(knownPaths: KnownPaths): (state?: Unswept) => void {
  const file = join(notesIn(knownPaths), `${newOwnerName()}.json`);
  let written: string | undefined;
  let heartbeat: NodeJS.Timeout | undefined;
  const beat = (): void => {
    try {
      utimesSync(file, new Date(), new Date());
    } catch {
      // The cache has been emptied, so the next change writes the note anew.
      written = '';
    }
  };
  return (state) => {
    const text = state && JSON.stringify({ version: VERSION, ...state });
    if (text === written) return;
    clearInterval(heartbeat);
    if (text === undefined) rmSync(file, { force: true });
    else {
      mkdirSync(notesIn(knownPaths), { recursive: true, mode: 0o700 });
      writeFileSync(`${file}.tmp`, text);
      renameSync(`${file}.tmp`, file);
      heartbeat = setInterval(beat, HEARTBEAT_MS).unref();
    }
    written = text;
  };
}

export interface SweepContext {
  readonly local: Executor;
  readonly env: Environment;
  readonly knownPaths: KnownPaths;
  warn(text: string): void;
}

/** To be awaited before a rule file or a project's .mcp.json is read. It costs one look where nobody was killed. */
export async function sweepAfterKilled(context: SweepContext): Promise<void> {
  const folder = notesIn(context.knownPaths);
  for (const name of isFolder(folder) ? readdirSync(folder) : []) {
    const file = join(folder, name);
    if (!(await isAbandoned(file, name))) continue;
    try {
      if (name.endsWith('.json')) await sweep(file, context);
      rmSync(file, { force: true });
    } catch (error) {
      context.warn(
        `A killed postern's commands may have left rule files or git hooks, as ${file} says: ${errorMessage(error)}`,
      );
    }
  }
}

async function sweep(file: string, { local, env, knownPaths, warn }: SweepContext): Promise<void> {
  const [{ protect }, { openGitReader }, { findOutside }, { readSmall }, { makeScratch }] = await Promise.all([
    import('./protected.js'),
    import('./git-config.js'),
    import('./index.js'),
    import('./outside.js'),
    import('../scratch.js'),
  ]);
  const lastBeat = statSync(file, { throwIfNoEntry: false })?.mtimeMs;
  const note: Partial<Unswept & { version: number }> = JSON.parse(readSmall(file) || '{}');
  const { version, roots = [], writable = [], hooksPaths = [], known = {} } = note;
  if (version !== VERSION || lastBeat === undefined) return;
  const scratch = await makeScratch(local);
  const protection = protect({
    reader: openGitReader(local, findOutside('git', writable, env), join(scratch.path, 'empty.git')),
    userHome: knownPaths.userHome,
    hooksPaths,
    roots: () => roots,
    writable: () => writable,
    onChange() {},
    report: ({ message }) => warn(message),
  });
  try {
    await protection.sweepLate(known, lastBeat + LAST_MOMENTS_MS);
  } finally {
    protection.close();
    await scratch.remove();
  }
}
