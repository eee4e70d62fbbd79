// A server's own data: what it keeps in the user's home under its name, and what it kept there before it was confined.
import { constants, existsSync } from 'node:fs';
import { cp, rename, rm } from 'node:fs/promises';
import { basename, dirname, extname, join, relative } from 'node:path';
import type { StdioEndpoint } from '../../config/settings.js';
import { errorMessage, PosternError } from '../../lib/errors.js';
import { makePrivateFolder, newDraft } from '../../lib/files.js';
import { asObject, parseJson } from '../../lib/json.js';
import { programName } from '../../policy/launch.js';
import { packagesOf } from '../../policy/packages.js';
import { guardsOn } from '../../policy/paths.js';
import { textOf } from '../../sandbox/native/loose.js';
import { factsOf, namesIn } from '../../sandbox/native/view.js';
import type { KnownPaths } from '../../types/findings.js';

const DATA_FOLDERS = ['', '.config', '.local/share', '.local/state', '.cache', 'Library/Application Support'];
/** Programs that run servers or that servers drive. Their folders are theirs, whatever a package calls itself. */
const OTHERS =
  /^(?:node|np[mx]|nvm|pnpm|yarn|bunx?|deno|uvx?|pipx?|python[\d.]*|pyenv|cargo|rustup|go|java|dotnet|docker|git|n?vim|emacs|tmux|(?:ba|z|fi)?sh|env|bin|lib|local|config|cache|share|code|mcp|server|documents|desktop|downloads)$/;
const MOST_FILES = 300;
const MOST_COPIED_BYTES = 256 << 20;

const plain = (name: string): string =>
  name
    .toLowerCase()
    .replace(/^[.@]/, '')
    .replace(/[\s_./]+/g, '-');
const core = (name: string): string =>
  name
    .split('-')
    .filter((word) => word !== 'mcp' && word !== 'server')
    .join('-');

/** All that programs keep in the home, but for what is guarded. */
function candidates(knownPaths: KnownPaths): string[] {
  return DATA_FOLDERS.map((name) => join(knownPaths.userHome, name))
    .flatMap((folder) => namesIn(folder).map((name) => join(folder, name)))
    .filter((path) => !OTHERS.test(plain(basename(path))));
}

const isFree = (path: string, knownPaths: KnownPaths): boolean =>
  guardsOn('write', join(path, 'x'), knownPaths).length === 0 &&
  guardsOn('write', path, knownPaths).length === 0 &&
  !existsSync(join(path, 'bin'));

/**
 * Those that have the very name of its package or program, and those that have its name and say "mcp" or "server".
 * So `slack-mcp` gets ~/.slack-mcp-server, and not ~/.config/Slack.
 */
export function ownData(
  name: string,
  endpoint: StdioEndpoint,
  scripts: readonly string[],
  knownPaths: KnownPaths,
): string[] {
  const packages = packagesOf([endpoint.command, ...endpoint.args]).map((each) => each.name);
  const exact = [programName(endpoint.command), ...packages].map(plain);
  const ofScripts = scripts.flatMap((path) => [basename(path, extname(path)), basename(dirname(path))]);
  const cores = [...exact, ...[name, ...packages.map((each) => basename(each)), ...ofScripts].map(plain)].map(core);
  const isOwn = (path: string): boolean => {
    const folder = plain(basename(path).replace(/(?<=.)\.(?:jsonl?|db|sqlite3?)$/, ''));
    const isDocument = dirname(path) === knownPaths.userHome && !basename(path).startsWith('.');
    if (isDocument) return packages.map(plain).includes(folder);
    if (/mcp|server/.test(folder)) return core(folder) !== '' && cores.includes(core(folder));
    return exact.includes(folder);
  };
  const logins = exact.includes('mcp-remote') ? [join(knownPaths.userHome, '.mcp-auth')] : [];
  return [...logins, ...candidates(knownPaths).filter((path) => isOwn(path) && isFree(path, knownPaths))];
}

export interface FirstStart {
  readonly endpoint: StdioEndpoint;
  readonly scripts: readonly string[];
  readonly knownPaths: KnownPaths;
  /** Whether it has run with all of the user's rights, so that a copy of its data tells it nothing new. */
  readonly ranUnconfined: boolean;
}

/** Makes a server's home, with copies of its package as `npx` left it and of the data that its code mentions. */
export async function makeOwnHome(ownHome: string, start: FirstStart): Promise<void> {
  if (existsSync(ownHome)) return;
  const { userHome } = start.knownPaths;
  const installs = npxInstalls(start.endpoint, join(userHome, '.npm'));
  const kept = [...installs.map(({ root }) => root), ...(start.ranUnconfined ? mentioned(start, installs) : [])];
  await makePrivateFolder(dirname(ownHome));
  const draft = await newDraft(ownHome);
  try {
    await makePrivateFolder(draft);
    const options = {
      recursive: true,
      verbatimSymlinks: true,
      preserveTimestamps: true,
      mode: constants.COPYFILE_FICLONE,
    };
    const filter = (path: string): boolean => !factsOf(path)?.isSocket() && !factsOf(path)?.isFIFO();
    for (const path of kept) await cp(path, join(draft, relative(userHome, path)), { ...options, filter });
    await rename(draft, ownHome);
  } catch (cause) {
    await rm(draft, { recursive: true, force: true });
    if (!existsSync(ownHome))
      throw new PosternError('spawn_failed', `its home could not be made: ${errorMessage(cause)}`);
  }
}

type Install = { root: string; code: string };

export function npxInstalls({ command, args }: Pick<StdioEndpoint, 'command' | 'args'>, cache: string): Install[] {
  const [main] = packagesOf([command, ...args]).filter(({ ecosystem }) => ecosystem === 'npm');
  if (!main) return [];
  const folder = join(cache, '_npx');
  return namesIn(folder)
    .map((name) => ({ root: join(folder, name), code: join(folder, name, 'node_modules', main.name) }))
    .filter(({ root }) => main.name in asObject(asObject(parseJson(textOf(join(root, 'package.json')))).dependencies));
}

function mentioned({ endpoint, scripts, knownPaths }: FirstStart, installs: readonly Install[]): string[] {
  const modules = packagesOf([endpoint.command, ...endpoint.args]).map(({ name }) => name.replaceAll('-', '_'));
  const archives = join(knownPaths.userHome, '.cache/uv/archive-v0');
  const unpacked = modules.flatMap((module) => namesIn(archives).map((name) => join(archives, name, module)));
  const roots = [
    ...scripts.map(dirname).filter((path) => path !== knownPaths.userHome),
    ...installs.map(({ code }) => code),
    ...unpacked,
  ];
  const sources = [...scripts, ...roots.flatMap((root) => filesIn(root, MOST_FILES))].filter((path) =>
    /\.(?:[cm]?[jt]s|py|rb|sh)$/.test(path),
  );
  const strings = new Set(
    sources.flatMap((path) => textOf(path, 8 << 20).match(/(?<=["'`/])[\w.-]{3,64}(?=["'`/])/g) ?? []),
  );
  const isMentioned = (path: string): boolean => {
    const parts = relative(knownPaths.userHome, path).split('/');
    return /^\.|^Library$/.test(parts[0] ?? '') && strings.has(basename(path));
  };
  const isSmall = (path: string): boolean => {
    const files = filesIn(path, 10 * MOST_FILES + 1);
    return (
      files.length <= 10 * MOST_FILES &&
      files.reduce((sum, file) => sum + (factsOf(file)?.size ?? 0), 0) <= MOST_COPIED_BYTES
    );
  };
  const holdsNoKeys = (path: string): boolean => !existsSync(join(path, 'Local State'));
  return candidates(knownPaths).filter(
    (path) => isMentioned(path) && isFree(path, knownPaths) && holdsNoKeys(path) && isSmall(path),
  );
}

/** Nearest first, and at most so many. */
function filesIn(root: string, most: number): string[] {
  const files: string[] = [];
  const queue = [root];
  for (const path of queue) {
    if (files.length >= most || queue.length > 20 * most) break;
    const facts = factsOf(path);
    if (facts?.isFile()) files.push(path);
    if (!facts?.isDirectory()) continue;
    for (const name of namesIn(path)) if (!/^(?:node_modules|\.git|\.?venv)$/.test(name)) queue.push(join(path, name));
  }
  return files;
}
