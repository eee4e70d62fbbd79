// What a local server sees by default: most of the machine to read, a few places to change, and a home of its own.
import { existsSync, readFileSync } from 'node:fs';
import { basename, delimiter, dirname, isAbsolute, join, resolve } from 'node:path';
import type { Environment } from '../../lib/runtime.js';
import { guardsOn, isGuardedFromReading } from '../../policy/paths.js';
import type { KnownPaths } from '../../types/findings.js';
import { configFilesOf } from '../../types/known-paths.js';
import {
  type Access,
  accessAt,
  covers,
  factsOf,
  impliedPaths,
  leadsThrough,
  namesIn,
  pinned,
  type Rule,
  realPath,
  secrets,
  type View,
} from './view.js';

/** All paths are absolute. One that does not exist is left out. */
export interface LooseWanted {
  readonly read: readonly string[];
  readonly write: readonly string[];
  /** Folders in which it may make files, and change only those that `write` lists. */
  readonly beside: readonly string[];
  /** Its program and code, which open nothing that is secret. */
  readonly code: readonly string[];
}

/** No path in these is opened for writing merely because an entry mentions it. */
export const SYSTEM_FOLDERS =
  /^(?:\/private)?\/(?:usr|s?bin|lib\w*|etc|boot|sys|proc|nix|gnu|snap|System|Library|Applications)(?:\/|$)/;
const MOST_DOCUMENTS = 200;
const MOST_REPOSITORIES = 40;

const words = (list: string): string[] => list.trim().split(/\s+/);

/** Other users, other programs' sockets and temporary files, and the keys of a machine. */
export const PRIVATE = words(`
  /home /root /Users /tmp /var/tmp /run /var/folders /mnt/wsl /mnt/wslg /mnt/c/Users /var/lib/docker /var/lib/kubelet
  /etc/kubernetes /etc/rancher /etc/wireguard /etc/letsencrypt`);
const STILL_NEEDED = words('/etc/resolv.conf /run/current-system /run/opengl-driver /run/media');
/** Programs keep their settings and logins in these, as in the folders whose names start with a dot. */
const LIKE_DOTTED = ['Library', 'snap', 'AppData'];
const SHARED_BY_PROGRAMS = ['.config', '.local', '.local/share', 'Library'];
const AT_LOGIN = words(`
  .config/autostart .config/systemd .config/environment.d .config/fish .config/git .local/bin .local/share/applications
  Library/LaunchAgents`);
const MORE_TOOLS = words(`
  .local/lib .local/share/virtualenvs .virtualenvs .conda/envs .nix-profile .npm-global .dotnet/tools .tool-versions
  .config/mise .local/share/fonts .fonts .gitignore .gitignore_global .config/git/ignore`);
/** A server adds its own downloads to these, so it is shown what they hold and not the folders themselves. */
const SHARED_DOWNLOADS = words(`
  .local/share/uv/python .local/share/uv/tools .local/share/pipx .local/pipx .cache/ms-playwright .cache/puppeteer/chrome
  .cache/puppeteer/chrome-headless-shell Library/Caches/ms-playwright`);
const OWN_CACHES = ['.cargo/registry', 'go/pkg'];
/** Shown unless there is a login in them. */
const SETTINGS = words('.gitconfig .config/git/config .npmrc .config/uv/uv.toml .config/pip/pip.conf .pip/pip.conf');
const LOGIN = /_auth|password|token|authorization|:\/\/[^\s/]*[:\w]{12}@|:\/\/[^\s/]*:[^\s/]*@/i;
const IN_GIT = ['hooks', 'config', 'config.worktree', 'commondir'];

export function planLooseView(wanted: LooseWanted, knownPaths: KnownPaths, env: Environment): View {
  const { userHome, project } = knownPaths;
  const reals = (paths: readonly string[]): string[] => paths.flatMap((path) => realPath(path) ?? []);
  const inHome = (names: readonly string[]): string[] => names.map((name) => join(userHome, name));
  const accesses = new Map<string, Access>([['/', 'read']]);
  const at = (path: string): Access => accesses.get(path) ?? at(dirname(path));
  const grant = (paths: readonly string[], access: Access, only?: Access): void => {
    for (const real of reals(paths)) if (!only || at(real) === only) accesses.set(real, access);
  };

  const changeable = reals([...wanted.write, ...wanted.beside]);
  // A link that the server could have made must not decide what it is shown the next time.
  const isSound = (path: string): boolean => realPath(path) === path || !leadsThrough(changeable, dirname(path));
  const [read, write] = [wanted.read.filter(isSound), wanted.write.filter(isSound)];
  const top = namesIn(userHome);
  const isDotted = (name: string): boolean => name.startsWith('.') || LIKE_DOTTED.includes(name);
  const isFile = (path: string): number => Number(factsOf(path)?.isFile() ?? false);
  const documents = inHome(top.filter((name) => !isDotted(name))).sort((a, b) => isFile(a) - isFile(b));
  const dotted = inHome(top.filter(isDotted));
  const tools = [...STILL_NEEDED, ...toolsOf(wanted.code, userHome, env)].filter(isSound);

  grant([...PRIVATE, userHome], 'hidden');
  grant(documents.filter((path) => !factsOf(path)?.isSymbolicLink()).slice(0, MOST_DOCUMENTS), 'read');
  grant(tools, 'read', 'hidden');
  const opened = reals([...write, ...wanted.beside.filter(isSound)]);
  for (const path of accesses.keys()) {
    if (covers(userHome, path) && opened.some((folder) => covers(folder, path))) accesses.delete(path);
  }
  if (opened.some((folder) => covers(folder, userHome))) accesses.set(userHome, 'write');
  grant(opened, 'write');
  for (const folder of wanted.beside.filter((path) => !reals(write).some((whole) => covers(whole, path)))) {
    const others = namesIn(folder).map((name) => join(folder, name));
    grant(
      others.filter((path) => !factsOf(path)?.isSymbolicLink()),
      'read',
    );
  }
  grant(write, 'write');
  grant(read, 'read', 'hidden');

  // What follows holds inside an opened folder too, unless the entry names that very path.
  const named = new Set(reals([...read, ...write, ...wanted.beside]));
  const unnamed = (paths: readonly string[]): string[] => reals(paths).filter((path) => !named.has(path));
  const isOwnFolder = (folder: string): boolean =>
    dotted.some((each) => covers(each, folder)) && !inHome(SHARED_BY_PROGRAMS).includes(folder);
  const isNamedKey = (path: string): boolean =>
    reals([...read, ...write]).some((folder) => covers(folder, path) && isOwnFolder(folder));
  const outsideProject = (path: string): boolean => !(project && covers(project, path));
  const dottedFolders = unnamed(dotted).filter((path) => factsOf(path)?.isDirectory() && !covers(path, userHome));
  grant(dottedFolders.filter(outsideProject), 'hidden');
  grant(unnamed(inHome(AT_LOGIN)).filter(outsideProject), 'read', 'write');
  grant(unnamed(dotted).filter(outsideProject), 'read', 'write');
  const keys = unnamed(secrets(knownPaths, [userHome]).filter((path) => !isNamedKey(path)));
  grant(keys, 'hidden');
  const plain = inHome(SETTINGS).filter((path) => isSound(path) && !LOGIN.test(textOf(path)));
  grant(unnamed(inHome(SETTINGS).filter((path) => !plain.includes(path))), 'hidden');
  grant(plain, 'read', 'hidden');
  const isKey = (path: string): boolean => keys.some((key) => covers(key, path));
  grant(
    unnamed(tools).filter((path) => !isKey(path)),
    'read',
    'hidden',
  );
  const onPath = (env.PATH ?? '').split(delimiter).filter(isAbsolute);
  grant(unnamed(onPath).filter(outsideProject), 'read', 'write');
  grant(unnamed(opened.flatMap((folder) => runLater(folder, knownPaths))), 'read', 'write');
  grant(unnamed([knownPaths.posternHome, ...configFilesOf(knownPaths)]), 'hidden');
  grant(
    unnamed(sockets()).filter((path) => !isOffered(path, reals([...read, ...write]), knownPaths)),
    'hidden',
  );

  const rules: Rule[] = [];
  for (const [path, access] of [...accesses].sort(([a], [b]) => a.length - b.length)) {
    const facts = factsOf(path);
    if (facts && (access !== accessAt(path, rules) || path === userHome)) {
      rules.push({ path, access, isFolder: facts.isDirectory() });
    }
  }
  const ways = [...documents, ...tools, ...plain, ...read, ...write];
  return { rules: pinned(rules), links: linksOn(ways, rules) };
}

/** Empty for anything but a small file. */
export function textOf(path: string, maxBytes = 1 << 20): string {
  try {
    const facts = factsOf(realPath(path) ?? path);
    return facts?.isFile() && facts.size <= maxBytes ? readFileSync(path, 'utf8') : '';
  } catch {
    return '';
  }
}

function toolsOf(code: readonly string[], userHome: string, env: Environment): string[] {
  const inHome = (name: string): string => join(userHome, name);
  const downloads = SHARED_DOWNLOADS.map(inHome);
  const own = [...downloads, ...OWN_CACHES.map(inHome)];
  // A version manager's shims run what lies beside them, wherever it is installed.
  const managers = (env.PATH ?? '')
    .split(delimiter)
    .filter((path) => /^\/.*\/shims$/.test(path))
    .map(dirname);
  const isDownload = (name: string): boolean => !/^(?:\.|mcp-|logs$)/.test(name);
  return [
    ...impliedPaths(code, userHome, env).filter((path) => !own.includes(path) && !PRIVATE.includes(path)),
    ...managers.filter((folder) => !covers(folder, userHome)),
    ...MORE_TOOLS.map(inHome),
    ...downloads.flatMap((folder) =>
      namesIn(folder)
        .filter(isDownload)
        .map((name) => join(folder, name)),
    ),
  ];
}

/** What git, an editor or an agent would later run or obey outside the sandbox. */
function runLater(folder: string, knownPaths: KnownPaths): string[] {
  const entries = namesIn(folder).map((name) => join(folder, name));
  const isGuarded = (path: string): boolean =>
    basename(path) !== '.git' &&
    guardsOn('write', `/${basename(path)}`, knownPaths).some(({ rule }) => /^(?:rule|git|agent|startup)-/.test(rule));
  const gits = [folder, ...entries.slice(0, 10 * MOST_REPOSITORIES)]
    .map((path) => (basename(path) === '.git' ? path : join(path, '.git')))
    .filter((path) => existsSync(path))
    .slice(0, MOST_REPOSITORIES);
  const inGit = (git: string): string[] => {
    if (factsOf(git)?.isFile()) return [git];
    const inner = ['modules', 'worktrees'].flatMap((kind) =>
      namesIn(join(git, kind)).map((name) => join(git, kind, name)),
    );
    return [git, ...inner.slice(0, MOST_REPOSITORIES)].flatMap((each) => IN_GIT.map((name) => join(each, name)));
  };
  const hooks = gits.flatMap((git) => {
    const path = /^\s*hookspath\s*=\s*"?([^"\n]+)/im.exec(textOf(join(git, 'config')))?.[1];
    return path ? [resolve(dirname(git), path.trim())] : [];
  });
  return [...entries.filter(isGuarded), ...gits.flatMap(inGit), ...hooks];
}

/** A read-only mount does not stop a connection, so each socket that would be in view is covered. */
function sockets(): string[] {
  if (process.platform !== 'linux') return [];
  const bound = new Set(readFileSync('/proc/net/unix', 'utf8').match(/(?<= )\/.*/g));
  return [...bound].filter((path) => factsOf(path)?.isSocket());
}

/** A database's socket is named by its folder. */
function isOffered(socket: string, named: readonly string[], knownPaths: KnownPaths): boolean {
  const folder = dirname(socket);
  if (!named.includes(folder)) return false;
  const isGeneral = [knownPaths.userHome, knownPaths.project, '/tmp'].includes(folder);
  return basename(socket).startsWith('.s.PGSQL') || !(isGeneral || isGuardedFromReading(socket, knownPaths));
}

/** The links on the way to what is shown that lie where nothing is. */
function linksOn(paths: readonly string[], rules: readonly Rule[]): View['links'] {
  const links = new Map<string, string>();
  const follow = (path: string): void => {
    const target = realPath(path);
    if (target === undefined || target === path) return;
    follow(dirname(path));
    const link = join(realPath(dirname(path)) ?? '/', basename(path));
    if (link !== target && accessAt(link, rules) === 'hidden') links.set(link, target);
  };
  for (const path of paths) follow(path);
  return [...links].map(([path, target]) => ({ path, target }));
}
