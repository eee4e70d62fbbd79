import { existsSync, lstatSync, readdirSync, readlinkSync, realpathSync, type Stats } from 'node:fs';
import { basename, delimiter, dirname, isAbsolute, join, resolve } from 'node:path';
import { PosternError } from '../../lib/errors.js';
import type { Environment } from '../../lib/runtime.js';
import { isGuardedFromReading } from '../../policy/paths.js';
import type { KnownPaths } from '../../types/findings.js';
import { configFilesOf } from '../../types/known-paths.js';

export type Access = 'read' | 'write' | 'hidden';
export type Rule = { path: string; access: Access; isFolder: boolean };

/** What a sandbox sees of this machine's files. Whatever no rule covers is not there. */
export interface View {
  /** With links resolved, outermost first. The last one that covers a path decides. */
  readonly rules: readonly Rule[];
  /** Links on the way to what is shown, which no rule covers. */
  readonly links: readonly { path: string; target: string }[];
}

export interface Wanted {
  /** Absolute. One that does not exist is left out. */
  readonly read: readonly string[];
  readonly write: readonly string[];
  /** Programs to be run, which need not be on PATH, and their code. */
  readonly programs: readonly string[];
  /** Set where the caller covers git's files itself. */
  readonly leavesGit?: boolean;
}

const SYSTEM = `
  /usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /etc/resolv.conf /opt /nix /gnu /snap /sys/devices/system/cpu
  /home/linuxbrew/.linuxbrew /System/Library /System/Cryptexes /Library /Applications /private/var/db /private/var/select`;
/** Where version managers and package tools keep programs, and no logins. */
const TOOLCHAINS = `
  .nvm .fnm .volta .asdf .bun/bin .deno/bin .pyenv .rbenv .rustup .cargo/bin .cargo/registry .sdkman go/pkg .local/pipx
  .local/share/fnm .local/share/mise .local/share/pipx .local/share/pnpm .local/share/uv/python .local/share/uv/tools`;
const BESIDE_BIN = ['lib', 'lib64', 'libexec', 'include', 'pyvenv.cfg'];
const CERTIFICATES = `
  NODE_EXTRA_CA_CERTS SSL_CERT_FILE SSL_CERT_DIR REQUESTS_CA_BUNDLE CURL_CA_BUNDLE GIT_SSL_CAINFO PIP_CERT CARGO_HTTP_CAINFO`;
/** The folders of the home in which credentials are looked for. */
const KEY_FOLDERS = `
  . .config .config/git .config/containers .local/share .docker .cargo .gem .m2 .gradle .cache/huggingface .claude .codex
  .gemini .hermes .mozilla Library`;
const SYSTEM_KEYS = `
  /etc/shadow /etc/shadow- /etc/gshadow /etc/gshadow- /etc/master.passwd /etc/ssl/private /Library/Keychains`;
/** What git would later run outside the sandbox. */
const GIT_PROGRAMS = ['.git/hooks', '.git/config', '.git/config.worktree', '.git/commondir'];

const words = (list: string): string[] => list.trim().split(/\s+/);

export function planView(given: Wanted, knownPaths: KnownPaths, env: Environment): View {
  const wanted = { ...given, read: given.read.flatMap(spreadRoot), write: given.write.flatMap(spreadRoot) };
  const writable = wanted.write.flatMap((path) => realPath(path) ?? []);
  const listed = [...wanted.read, ...wanted.write];
  for (const path of listed) refuseRedirected(path, writable);
  const implied = impliedPaths(
    [...wanted.programs, ...linkedPrograms(writable, knownPaths, env)],
    knownPaths.userHome,
    env,
  ).filter((path) => !leadsThrough(writable, path));

  const accesses = new Map<string, Access>();
  const grant = (paths: readonly string[], access: Access): void => {
    for (const real of paths.flatMap((path) => realPath(path) ?? [])) accesses.set(real, access);
  };
  grant(implied, 'read');
  grant([knownPaths.userHome, ...secrets(knownPaths, listed)], 'hidden');
  grant(wanted.read, 'read');
  grant(writable, 'write');
  if (!wanted.leavesGit) grant(writable.flatMap(gitPrograms), 'read');
  grant([knownPaths.posternHome, ...configFilesOf(knownPaths)], 'hidden');

  const rules = pinned(needed(accesses, knownPaths.userHome));
  return { rules, links: linksTo([...implied, ...listed], rules) };
}

/** For absolute paths in their plain form. Planning asks this thousands of times, where `relative` would cost 20 ms. */
export function covers(folder: string, path: string): boolean {
  return path.startsWith(folder) && (folder === '/' || path.length === folder.length || path[folder.length] === '/');
}

export function accessAt(path: string, rules: readonly Rule[]): Access {
  return rules.findLast((rule) => covers(rule.path, path))?.access ?? 'hidden';
}

/** Whether a sandbox that can write to these folders could decide where the path leads. */
export function leadsThrough(writable: readonly string[], path: string): boolean {
  const real = realPath(path);
  if (real !== undefined && writable.some((folder) => covers(folder, real))) return true;
  return real !== path && dirname(path) !== path && leadsThrough(writable, dirname(path));
}

export function realPath(path: string): string | undefined {
  try {
    // Most of what is looked for is absent, and an exception is slow.
    return existsSync(path) ? realpathSync.native(path) : undefined;
  } catch {
    return undefined;
  }
}

/** Tells a file from another that took its place. Undefined where nothing is there. */
export function stampOf(path: string): string | undefined {
  const found = factsOf(path);
  return found && `${found.ino}:${found.birthtimeMs}`;
}

export function factsOf(path: string): Stats | undefined {
  try {
    return lstatSync(path, { throwIfNoEntry: false });
  } catch {
    return undefined;
  }
}

/** The root stands for what is in it, but for the folders of which a sandbox has its own. */
function spreadRoot(path: string): string[] {
  if (realPath(path) !== '/') return [path];
  return namesIn('/').flatMap((name) => (['dev', 'proc', 'run', 'tmp'].includes(name) ? [] : [`/${name}`]));
}

/** An earlier run could have put a link there, to be shown something else this time. */
function refuseRedirected(path: string, writable: readonly string[]): void {
  const real = realPath(path);
  const parent = realPath(dirname(path));
  if (real === undefined || parent === undefined || dirname(path) === path) return;
  if (real !== join(parent, basename(path)) && writable.some((folder) => covers(folder, parent))) {
    const why = `${path} is a link in a folder that the sandbox can change, so it cannot be opened up`;
    throw new PosternError('backend_unavailable', `${why}. If you mean ${real}, name that instead.`);
  }
  refuseRedirected(dirname(path), writable);
}

/** Installers often put only a link on PATH. One that a sandbox could have made is not followed. */
function linkedPrograms(writable: readonly string[], knownPaths: KnownPaths, env: Environment): string[] {
  const isSystem = (path: string): boolean => words(SYSTEM).some((folder) => covers(folder, path));
  return (env.PATH ?? '')
    .split(delimiter)
    .filter((folder) => isAbsolute(folder) && !isSystem(folder) && !leadsThrough(writable, folder))
    .flatMap((folder) => namesIn(folder).map((name) => join(folder, name)))
    .filter((path) => factsOf(path)?.isSymbolicLink())
    .map((path) => resolve(realPath(dirname(path)) ?? '/', readlinkSync(path)))
    .filter((path) => {
      const real = realPath(path);
      if (!real || isSystem(real) || leadsThrough(writable, path) || isGuardedFromReading(real, knownPaths))
        return false;
      const facts = factsOf(real);
      return facts?.isFile() && (facts.mode & 0o111) !== 0;
    });
}

/** Go compiles its standard library from the sources beside its `bin`. */
function isGoRoot(folder: string): boolean {
  return existsSync(join(folder, 'bin/go')) && existsSync(join(folder, 'src/runtime'));
}

/** What programs need in order to run at all. */
export function impliedPaths(programs: readonly string[], userHome: string, env: Environment): string[] {
  const files = [process.execPath, ...programs].flatMap((path) => [path, realPath(path) ?? path]);
  const isBin = (folder: string): boolean => basename(folder) === 'bin';
  const folders = [...(env.PATH ?? '').split(delimiter), ...files.map(dirname).filter(isBin)];
  const all = [
    ...words(SYSTEM),
    ...words(TOOLCHAINS).map((name) => join(userHome, name)),
    ...folders,
    ...folders.filter(isBin).flatMap((folder) => BESIDE_BIN.map((name) => join(dirname(folder), name))),
    ...folders.filter(isBin).map(dirname).filter(isGoRoot),
    ...files,
    ...words(CERTIFICATES).map((name) => env[name] ?? ''),
  ];
  const present = new Set(all.filter((path) => isAbsolute(path) && existsSync(path)).map((path) => resolve(path)));
  return [...present].filter((path) => !covers(realPath(path) ?? path, userHome));
}

/** Those of the system, and those in whatever part of the home has been opened up. */
export function secrets(knownPaths: KnownPaths, listed: readonly string[]): string[] {
  const opened = listed.flatMap((path) => realPath(path) ?? []);
  const inHome = words(KEY_FOLDERS)
    .flatMap((name) => realPath(join(knownPaths.userHome, name)) ?? [])
    .filter((folder) => opened.some((path) => covers(path, folder)))
    .flatMap((folder) => namesIn(folder).map((name) => join(folder, name)))
    .filter((path) => isGuardedFromReading(path, knownPaths));
  const hostKeys = namesIn('/etc/ssh').filter((name) => name.endsWith('_key'));
  return [...inHome, ...words(SYSTEM_KEYS), ...hostKeys.map((name) => join('/etc/ssh', name))];
}

export function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder);
  } catch {
    return [];
  }
}

function gitPrograms(folder: string): string[] {
  const isPointer = existsSync(join(folder, '.git')) && lstatSync(join(folder, '.git')).isFile();
  return (isPointer ? ['.git'] : GIT_PROGRAMS)
    .map((name) => join(folder, name))
    .filter((path) => realPath(path) === path);
}

/** Without the rules that change nothing, since each costs time. The home keeps its own, so that it is there. */
function needed(accesses: ReadonlyMap<string, Access>, userHome: string): Rule[] {
  const rules: Rule[] = [];
  for (const [path, access] of [...accesses].sort(([a], [b]) => a.length - b.length)) {
    if (access !== accessAt(path, rules) || path === userHome) {
      rules.push({ path, access, isFolder: lstatSync(path).isDirectory() });
    }
  }
  return rules;
}

/** A rule inside a writable folder could be left behind by renaming a folder above it. One with a rule cannot be. */
export function pinned(rules: readonly Rule[]): Rule[] {
  const all = new Map(rules.map((rule) => [rule.path, rule]));
  for (const rule of rules) {
    for (let path = dirname(rule.path); !all.has(path) && accessAt(path, rules) === 'write'; path = dirname(path)) {
      all.set(path, { path, access: 'write', isFolder: true });
    }
  }
  return [...all.values()].sort((a, b) => a.path.length - b.path.length);
}

function linksTo(paths: readonly string[], rules: readonly Rule[]): View['links'] {
  const links: { path: string; target: string }[] = [];
  for (const path of paths.toSorted((a, b) => a.length - b.length)) {
    const target = realPath(path) ?? path;
    const isThere = accessAt(path, rules) !== 'hidden' || links.some((link) => covers(link.path, path));
    if (target !== path && !isThere) links.push({ path, target });
  }
  return links;
}
