// Keeps commands from changing what later runs outside or instructs an agent: git's hooks and settings, rule files and
// .mcp.json. One that exists is covered by a read-only mount. One that a command makes is renamed, unless it is harmless.
import {
  chmodSync,
  type Dirent,
  readlinkSync,
  renameSync,
  type Stats,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { errorMessage } from '../../lib/errors.js';
import { expandTilde } from '../../lib/home.js';
import { newId } from '../../lib/ids.js';
import { oneLine, printable } from '../../lib/text.js';
import { comparable, RULE_FILES } from '../../policy/paths.js';
import { PACKAGE_FOLDERS, trackFolders } from './folders.js';
import { configText, type GitReader, INCLUDES, isHarmless } from './git-config.js';
import { inFolder, readSmall } from './outside.js';
import type { Block } from './types.js';
import { covers, factsOf, namesIn, type Rule, realPath, stampOf } from './view.js';

export interface ProtectionOptions {
  readonly reader: GitReader;
  readonly userHome: string;
  /** `core.hooksPath` in the user's own settings. */
  readonly hooksPaths: readonly string[];
  /** The user's folders that commands can write. */
  roots(): readonly string[];
  /** Those and the sandbox's own. */
  writable(): readonly string[];
  onChange(): void;
  report(block: Block): void;
}

export interface Protection {
  /** Looks at what has changed. Unless a command may have done it, it is the user's work, and is covered from now on. */
  sweep(mayBeCommand: boolean, approved?: string): Promise<void>;
  /** The first sweep after postern was killed. What `known` lacks, and has not changed since `endMs`, is a command's. */
  sweepLate(known: Readonly<Record<string, string>>, endMs: number): Promise<void>;
  /** The user's protected files, each with where it leads if it is a link. */
  known(): Record<string, string>;
  covers(): Rule[];
  isProtected(path: string): boolean;
  isCoveredConfig(path: string): boolean;
  close(): void;
}

type Kind = 'config' | 'hooks' | 'commondir' | 'pointer' | 'other';
type Kept = { stamp?: string; isFolder: boolean; link?: string; changedMs?: number };
type Shape = Pick<Dirent, 'isDirectory' | 'isSymbolicLink'>;

const IN_GIT = new Map<string, Kind>([
  ['config', 'config'],
  ['config.worktree', 'config'],
  ['hooks', 'hooks'],
  ['commondir', 'commondir'],
]);
const RUN_PROGRAMS =
  /(?:^|\/)(?:\.mcp\.json|\.husky|\.githooks|\.claude\/settings(?:\.local)?\.json|\.(?:cursor|vscode)\/mcp\.json)$/;
/** These hold protected files, so a link by such a name could bring some in. */
const HOLDERS = ['.claude', '.cursor', '.github', '.vscode'];
const INERT_HOOK = /\.(?:sample|blocked-\w+)$/;
const MAX_LINKS = 40;

export function protect(options: ProtectionOptions): Protection {
  const { reader, userHome, roots, report } = options;
  const kept = new Map<string, Kept>();
  /** Made by a command and harmless, with what they held then. They stay uncovered, so a clone can be deleted again. */
  const loose = new Map<string, string | undefined>();
  /** Protected because a setting or a link leads there. */
  const named = new Map<string, Kind>();
  const indexes = new Map<string, number | undefined>();
  /** Found and not yet examined, which a sweep that fails leaves to the next. */
  const pending = new Set<string>();
  const gitlinks = new Set<string>();
  /** All that is found in a root for the first time is the user's. */
  let swept: readonly string[] = [];
  const folders = trackFolders((path, entry) => kindOf(path, entry) !== undefined, options.onChange);
  const rootOf = (path: string): string | undefined => roots().find((root) => covers(root, path));

  function kindOf(path: string, shape?: Shape): Kind | undefined {
    const [folder, name] = [dirname(path), comparable(basename(path))];
    if (name === '.git') return shape?.isDirectory() ? undefined : 'pointer';
    if (folders.isGit(folder) && IN_GIT.has(name)) return IN_GIT.get(name);
    const holder = basename(folder).toLowerCase();
    const end = HOLDERS.includes(holder) ? `${holder}/${name}` : name;
    if (RULE_FILES.test(end) || RUN_PROGRAMS.test(end) || (HOLDERS.includes(name) && shape?.isSymbolicLink()))
      return 'other';
    return named.get(path);
  }

  /** Protects a path, and each link on the way to it. */
  function name(path: string, kind: Kind, linksLeft = MAX_LINKS): void {
    const parts = path.split('/');
    for (let count = 2; count <= parts.length && linksLeft > 0; count++) {
      const at = parts.slice(0, count).join('/');
      if (!factsOf(at)?.isSymbolicLink()) continue;
      if (rootOf(at)) named.set(at, count === parts.length ? kind : 'other');
      name(resolve(dirname(at), readlinkSync(at), ...parts.slice(count)), kind, linksLeft - 1);
      return;
    }
    if (rootOf(path) && !roots().includes(path)) named.set(path, kind);
  }

  /** What stands where a named path would be: itself, or a link on the way. */
  function standingAt(path: string): string {
    const folder = dirname(path);
    if (realPath(folder) === folder) return path;
    const above = standingAt(folder);
    return factsOf(above)?.isSymbolicLink() ? above : path;
  }

  async function keep(path: string, facts: Stats, kind: Kind): Promise<void> {
    const link = facts.isSymbolicLink() ? readlinkSync(path) : undefined;
    kept.set(path, { stamp: stampOf(path), isFolder: facts.isDirectory(), link, changedMs: facts.ctimeMs });
    loose.delete(path);
    if (link !== undefined) {
      const holds = HOLDERS.includes(basename(path))
        ? ['rules', 'settings.json', 'mcp.json', 'copilot-instructions.md']
        : [''];
      const inside = kind === 'pointer' && statSync(path, { throwIfNoEntry: false })?.isDirectory() ? [] : holds;
      if (kind !== 'other' || !named.has(path)) for (const each of inside) name(join(path, each), kind);
    } else if (facts.isDirectory()) {
      for (const each of namesIn(path))
        if (factsOf(join(path, each))?.isSymbolicLink()) name(join(path, each), 'other');
    } else if (kind === 'config') await followSettings(path);
  }

  async function followSettings(config: string): Promise<void> {
    const text = readSmall(config) ?? '';
    const folder = dirname(config);
    const tree = basename(folder) === '.git' ? dirname(folder) : (roots()[0] ?? folder);
    for (const path of options.hooksPaths) name(resolve(tree, path), 'hooks');
    for (const { key, value } of (/include|hookspath|fsmonitor/i.test(text) && (await reader.entries(text))) || []) {
      const path = expandTilde(value ?? '', userHome);
      if (value && INCLUDES.test(key)) name(resolve(folder, path), 'config');
      if (value && key === 'core.hookspath') name(resolve(tree, path), 'hooks');
      if (value?.includes('/') && key === 'core.fsmonitor') name(resolve(tree, path), 'other');
    }
  }

  async function setAside(path: string, replacement?: (held: string) => void): Promise<void> {
    const keptAt = `${path}.blocked-${newId().slice(0, 6)}`;
    const shown = oneLine(printable(path), 300);
    try {
      await inFolder(dirname(path), (folder) => {
        const { mode } = statSync(folder);
        if ((mode & 0o700) !== 0o700) chmodSync(folder, mode | 0o700);
        const held = join(folder, basename(path));
        const isThere = factsOf(held) !== undefined;
        if (isThere) renameSync(held, join(folder, basename(keptAt)));
        replacement?.(held);
        const done = isThere ? `renamed the new one to ${oneLine(printable(basename(keptAt)), 100)}` : 'put it back';
        const message = `${shown} is protected and was changed while a command ran, so the sandbox ${done}. Changing it needs the user's approval.`;
        report({ kind: 'protected-file', path, message, ...(isThere && { keptAt }) });
      });
    } catch (error) {
      if (!factsOf(path)) return;
      const message = `${shown} is protected and was changed while a command ran, and the sandbox could not undo that: ${errorMessage(error)}. Look at it before git or an agent runs there.`;
      report({ kind: 'protected-file', path, message });
    }
  }

  /** Leaves of a command's work only what is harmless. */
  async function vet(path: string, facts: Stats, kind: Kind): Promise<void> {
    const folder = dirname(path);
    const content = contentOf(path, facts);
    if (kind === 'hooks' && facts.isDirectory()) {
      if ((facts.mode & 0o500) !== 0o500) return setAside(path);
      for (const hook of namesIn(path)) if (!INERT_HOOK.test(hook)) await setAside(join(path, hook));
      return void loose.set(path, contentOf(path, facts));
    }
    if (!facts.isFile() || content === undefined) return setAside(path);
    // A new worktree has copies of the project's own rule files.
    const isCopy = (each: string): boolean => basename(each) === basename(path) && readSmall(each) === content;
    if (kind === 'other' && RULE_FILES.test(comparable(basename(path))) && [...kept.keys()].some(isCopy)) {
      return void loose.set(path, content);
    }
    if (kind === 'config') {
      if (loose.get(path) === content) return;
      for (const hooks of options.hooksPaths) name(resolve(dirname(folder), hooks), 'hooks');
      const entries = await reader.entries(content);
      const harmless = entries?.filter((entry) => isHarmless(entry, folder, options.writable())) ?? [];
      const text = harmless.length === entries?.length ? content : configText(harmless);
      if (text !== content) await setAside(path, (held) => writeFileSync(held, text, { flag: 'wx' }));
      return void loose.set(path, text);
    }
    const target = (kind === 'pointer' ? /^gitdir: ((?:\.\.\/)*)([^\0\r\n]+)\n?$/ : /^(\.\.\/\.\.)()\n?$/).exec(
      content,
    );
    const leadsTo = target && !target[2]?.split('/').includes('..') && resolve(folder, `${target[1]}${target[2]}`);
    // It may lead nowhere, as after `git worktree prune`, and is looked at again each time.
    const isKnown =
      leadsTo && (realPath(leadsTo) ? realPath(leadsTo) === leadsTo && folders.isGit(leadsTo) : rootOf(leadsTo));
    const isInPlace = kind === 'pointer' || (kind === 'commondir' && basename(dirname(folder)) === 'worktrees');
    if (content === '' ? kind === 'pointer' || kind === 'commondir' : isKnown && isInPlace)
      return void loose.set(path, content);
    return setAside(path);
  }

  async function examine(path: string, isSuspect: boolean, stamps: ReadonlySet<string | undefined>): Promise<void> {
    const facts = factsOf(path);
    const old = kept.get(path);
    const link = old?.link;
    if (link !== undefined && isSuspect) {
      // A link cannot be covered.
      if (!facts?.isSymbolicLink() || readlinkSync(path) !== link)
        await setAside(path, (held) => symlinkSync(link, held));
      if (factsOf(path)) return;
    }
    if (old && facts && old.stamp === stampOf(path) && old.changedMs === facts.ctimeMs) return;
    const kind =
      facts &&
      realPath(dirname(path)) === dirname(path) &&
      (kindOf(path, facts) ?? (facts.isSymbolicLink() && 'other'));
    if (!facts || !kind) {
      kept.delete(path);
      loose.delete(path);
    } else if (old || (!facts.isSymbolicLink() && stamps.has(stampOf(path)))) {
      // No command can replace what is covered, or move it.
      await keep(path, facts, kind);
    } else if (isSuspect) await vet(path, facts, kind);
    else if (!loose.has(path) || loose.get(path) !== contentOf(path, facts)) await keep(path, facts, kind);
  }

  /** `git status` runs git in each repository that the index names, also in a folder that is otherwise skipped. */
  async function followIndexes(isSuspect: (path: string) => boolean): Promise<boolean> {
    let isNews = false;
    for (const folder of [...folders.gitFolders()]) {
      const index = join(folder, 'index');
      const facts = factsOf(index);
      if (!facts || indexes.get(index) === facts.ctimeMs) continue;
      indexes.set(index, facts.ctimeMs);
      const links = facts.isFile() ? await reader.gitlinks(index) : undefined;
      if (!links) folders.skipNothing();
      isNews ||= links?.length !== 0;
      const pointers = [...kept.keys(), ...loose.keys()].filter(
        (path) => basename(path) === '.git' && leadOf(path) === folder,
      );
      const paths = [folder, ...pointers].flatMap((each) => (links ?? []).map((link) => resolve(dirname(each), link)));
      const added = paths.filter((path) => rootOf(path) && !gitlinks.has(path));
      // A folder whose name is not UTF-8 cannot be looked into.
      if (isSuspect(index) && added.some((path) => path.includes('\ufffd'))) await setAside(index);
      else for (const path of added) gitlinks.add(path);
    }
    return isNews;
  }

  async function sweep(mayUnlock: boolean, isSuspect: (path: string) => boolean): Promise<void> {
    const stamps = new Set([...kept.values()].flatMap(({ stamp, link }) => (link === undefined ? [stamp] : [])));
    const seen = new Set<string>();
    const look = async (): Promise<void> => {
      for (const path of await folders.scan([...roots(), ...gitlinks], mayUnlock)) pending.add(path);
      let next = [...pending, ...kept.keys(), ...loose.keys()];
      do {
        for (const path of new Set(next)) {
          seen.add(path);
          await examine(path, isSuspect(path), stamps);
          pending.delete(path);
        }
        next = [...named.keys()].map(standingAt).filter((path) => !seen.has(path));
      } while (next.length > 0);
    };
    await look();
    if (await followIndexes(isSuspect)) await look();
    swept = roots();
  }

  return {
    sweep: (mayBeCommand, approved) =>
      sweep(
        mayBeCommand,
        (path) => mayBeCommand && !(approved && covers(path, approved)) && swept.some((root) => covers(root, path)),
      ),
    sweepLate: (known, endMs) =>
      sweep(true, (path) => {
        const facts = factsOf(path);
        return !!facts && facts.ctimeMs <= endMs && known[path] !== (facts.isSymbolicLink() ? readlinkSync(path) : '');
      }),
    known: () => Object.fromEntries([...kept].map(([path, { link = '' }]) => [path, link])),
    covers: () =>
      [...kept].flatMap(([path, { isFolder, link }]) =>
        link === undefined ? [{ path, access: 'read', isFolder }] : [],
      ),
    isProtected(path) {
      const root = rootOf(path);
      for (let at = path; root && at.length >= root.length; at = dirname(at)) {
        const isSkipped = dirname(at)
          .slice(root.length)
          .split('/')
          .some((part) => PACKAGE_FOLDERS.includes(part));
        const kind = at === root || isSkipped ? undefined : kindOf(at);
        if (kept.has(at) || named.has(at) || (kind && (kind !== 'pointer' || at === path))) return true;
      }
      return false;
    },
    isCoveredConfig: (path) => kept.has(path) && kept.get(path)?.link === undefined && folders.isGit(dirname(path)),
    close: () => folders.close(),
  };
}

function leadOf(pointer: string): string | undefined {
  const target = /^gitdir: (.+)/.exec(readSmall(pointer) ?? '')?.[1];
  return realPath(target ? resolve(dirname(pointer), target) : pointer);
}

function contentOf(path: string, facts: Stats): string | undefined {
  return facts.isDirectory() ? namesIn(path).join('/') : readSmall(path);
}
