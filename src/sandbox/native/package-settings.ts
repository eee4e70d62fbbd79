// What package tools get in a sandbox: caches of the project's own, and the user's settings without their logins.
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { isSecretName } from '../../config/secrets.js';
import { errorCode } from '../../lib/errors.js';
import { expandTilde } from '../../lib/home.js';
import type { PersonalGit } from './git-config.js';
import { readSmall } from './outside.js';
import { realPath } from './view.js';

export interface PackageSettings {
  readonly variables: Record<string, string>;
  /** The registries that the settings name, as `host` or `host:port`. */
  readonly mirrors: readonly string[];
  /** The certificate files that they name. */
  readonly certificates: readonly string[];
  /** Folders of the home that some tool insists on, and where they lead instead. */
  readonly links: readonly { path: string; target: string }[];
}

const CACHES: Readonly<Record<string, string>> = {
  XDG_CACHE_HOME: '.cache',
  XDG_DATA_HOME: 'data',
  XDG_STATE_HOME: 'state',
  npm_config_cache: '.npm',
  NPM_CONFIG_CACHE: '.npm',
  YARN_CACHE_FOLDER: '.cache/yarn',
  YARN_GLOBAL_FOLDER: '.yarn',
  COREPACK_HOME: '.cache/corepack',
  BUN_INSTALL_CACHE_DIR: '.cache/bun',
  DENO_DIR: '.cache/deno',
  PIP_CACHE_DIR: '.cache/pip',
  UV_CACHE_DIR: '.cache/uv',
  POETRY_CACHE_DIR: '.cache/pypoetry',
  GOPATH: 'go',
  GOMODCACHE: 'go/pkg/mod',
  GOCACHE: '.cache/go-build',
  GRADLE_USER_HOME: '.gradle',
};
const IN_HOME = '.cache .npm .yarn .m2 .gradle .ivy2 .gem .bundle .nuget .dotnet .pub-cache .hex .mix'.split(' ');
const REGISTRY_VARIABLES =
  /^(?:(?:npm_config|yarn|corepack_npm)_registry|yarn_npm_registry_server|(?:pip|uv)_(?:default_|extra_)?index(?:_url)?|goproxy|cargo_registries_\w+_index|rustup_dist_server)$/i;
const NAMES_REGISTRY = /registry|index|^url$|^goproxy$|find-links/i;
const NAMES_CERTIFICATE = /^(?:cafile|cert|cainfo)$/;
/** Logins, and what would lead past the sandbox's proxy or to the user's own caches. */
const LEFT_OUT =
  /auth|token|passw|secret|credential|keyring|^\/\/|^(?:username|email|otp|key|keyfile|certfile|client-cert)$|^(?:https?[-_]|no[-_]?)?proxy$|^(?:prefix|tmp|cache|(?:cache|store|state|global|logs)-(?:dir|folder)|go(?:path|bin|cache|modcache|tmpdir))$/i;
const LOGIN_IN_ADDRESS = /(?<=:\/\/)[^/\s]*@/g;

/** `caches` and `cargo` last, and commands write them. Cargo's is apart because postern writes a file into it. */
export async function preparePackageTools(
  { userHome, env, config, isTrusted }: PersonalGit,
  { caches, cargo }: { caches: string; cargo: string },
): Promise<PackageSettings> {
  const addresses = Object.entries(env).flatMap(([name, value]) =>
    REGISTRY_VARIABLES.test(name) ? [value ?? ''] : [],
  );
  const certificates: string[] = [];
  const xdg = env.XDG_CONFIG_HOME || join(userHome, '.config');
  const ownFolders = [xdg, join(userHome, 'Library/Application Support')];
  const read = (...paths: (string | undefined)[]): string =>
    paths.map((path) => (path && isTrusted(path) ? readSmall(realPath(path) ?? '') : undefined)).find(Boolean) ?? '';
  const save = (name: string, text: string): string => {
    mkdirSync(dirname(join(config.outside, name)), { recursive: true });
    writeFileSync(join(config.outside, name), text);
    return join(config.inside, name);
  };
  /** The value as a sandbox may have it, if at all. */
  const pass = (key: string, value: string): string | undefined => {
    const needsSecret = [...value.matchAll(/\$\{(\w+)/g)].some(([, name = '']) => isSecretName(name));
    if (LEFT_OUT.test(key) || needsSecret) return undefined;
    if (NAMES_REGISTRY.test(key)) addresses.push(value);
    if (NAMES_CERTIFICATE.test(key)) certificates.push(expandTilde(value.trim().replace(/^"|"$/g, ''), userHome));
    return value.replace(LOGIN_IN_ADDRESS, '');
  };
  const toml = async (text: string): Promise<string> => {
    if (text === '') return '';
    const { parse, stringify } = await import('smol-toml');
    try {
      return stringify(filterTable(parse(text.replace(/^\ufeff/, '')), '', pass));
    } catch {
      // The tool itself could not read it either.
      return '';
    }
  };

  for (const system of ['/etc/pip.conf', '/etc/npmrc']) filterLines(read(system), pass);
  const npmrc = filterLines(read(env.npm_config_userconfig, env.NPM_CONFIG_USERCONFIG, join(userHome, '.npmrc')), pass);
  const pip = [
    env.PIP_CONFIG_FILE,
    ...ownFolders.map((folder) => join(folder, 'pip/pip.conf')),
    join(userHome, '.pip/pip.conf'),
  ];
  const go = [env.GOENV, ...ownFolders.map((folder) => join(folder, 'go/env'))];
  // Left alone, pnpm would put its store in the project, which is another mount than the caches.
  save('pnpm/rc', `${filterLines(read(join(xdg, 'pnpm/rc')), pass)}store-dir=${join(caches, 'pnpm')}\n`);
  save('pnpm/config.yaml', `storeDir: ${JSON.stringify(join(caches, 'pnpm'))}\n`);
  save('uv/uv.toml', await toml(read(env.UV_CONFIG_FILE, join(xdg, 'uv/uv.toml'))));
  const cargoHome = env.CARGO_HOME || join(userHome, '.cargo');
  const cargoConfig = await toml(read(join(cargoHome, 'config.toml'), join(cargoHome, 'config')));
  rmSync(join(cargo, 'config.toml'), { force: true, recursive: true });
  ignoreIfPresent(() => writeFileSync(join(cargo, 'config.toml'), cargoConfig, { flag: 'wx' }));
  for (const name of IN_HOME) ignoreIfPresent(() => mkdirSync(join(caches, name)));

  const userconfig = save('npmrc', npmrc);
  const variables = {
    ...Object.fromEntries(Object.entries(CACHES).map(([name, folder]) => [name, join(caches, folder)])),
    CARGO_HOME: cargo,
    XDG_CONFIG_HOME: config.inside,
    npm_config_userconfig: userconfig,
    NPM_CONFIG_USERCONFIG: userconfig,
    PIP_CONFIG_FILE: save('pip.conf', filterLines(read(...pip), pass)),
    GOENV: save('go/env', filterLines(read(...go), pass)),
    ...(env.UV_CONFIG_FILE && { UV_CONFIG_FILE: join(config.inside, 'uv/uv.toml') }),
    // No hard link crosses from the caches to the project, and uv would warn of that each time.
    UV_LINK_MODE: 'copy',
    MISE_DATA_DIR: env.MISE_DATA_DIR ?? join(userHome, '.local/share/mise'),
  };
  const urls = addresses
    .flatMap((text) => text.match(/https?:\/\/[^\s,|"']+/g) ?? [])
    .filter((url) => URL.canParse(url));
  return {
    variables,
    mirrors: [...new Set(urls.map((url) => new URL(url).host))],
    certificates: certificates.filter((path) => /^(?![\s\S]*PRIVATE KEY)[\s\S]*BEGIN CERTIFICATE/.test(read(path))),
    links: IN_HOME.map((name) => ({ path: join(userHome, name), target: join(caches, name) })),
  };
}

type Pass = (key: string, value: string) => string | undefined;

/** For npm's, pip's and Go's files. Comments go, since old tokens are kept in them. An indented line may continue a value. */
export function filterLines(text: string, pass: Pass): string {
  let [key, kept] = ['', ''];
  for (const line of text.replace(/^\ufeff/, '').split(/\r?\n/)) {
    if (/^\s*(?:[#;]|$)/.test(line)) continue;
    const setting = /^\s*(\/\/[^=]*?|@[^=\s]+|[\w.[\]-]+)\s*(?:=|:(?!\/\/))/.exec(line);
    const isSection = /^\[[\w .-]+\]\s*$/.test(line);
    if (setting || isSection) key = setting?.[1] ?? '';
    else if (!/^\s/.test(line)) continue;
    const start = setting?.[0] ?? '';
    const value = pass(key, line.slice(start.length));
    if (value !== undefined) kept += `${start}${value}\n`;
  }
  return kept;
}

function filterTable(value: unknown, key: string, pass: Pass): unknown {
  if (typeof value === 'string') return pass(key, value);
  if (Array.isArray(value))
    return value.flatMap((each) => [filterTable(each, key, pass)].filter((kept) => kept !== undefined));
  if (typeof value !== 'object' || value === null || value instanceof Date) return value;
  const entries = Object.entries(value).map(([name, each]) => [
    name,
    isSecretName(name) ? undefined : filterTable(each, name, pass),
  ]);
  return Object.fromEntries(entries.filter(([, each]) => each !== undefined));
}

/** Neither call follows a link, and what a command has put there is the sandbox's own affair. */
function ignoreIfPresent(make: () => void): void {
  try {
    make();
  } catch (error) {
    if (errorCode(error) !== 'EEXIST') throw error;
  }
}
