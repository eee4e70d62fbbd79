// The paths in the settings files that a server's entry names. It can change those files, so each is read only once.
import { existsSync, readFileSync } from 'node:fs';
import { basename, delimiter, dirname, isAbsolute, join, relative } from 'node:path';
import type { StdioEndpoint } from '../../config/settings.js';
import { decodeText, writeAtomic } from '../../lib/files.js';
import { sha256 } from '../../lib/ids.js';
import { asObject, asTexts, type JsonObject, parseJson } from '../../lib/json.js';
import type { Environment } from '../../lib/runtime.js';
import { guardsOn } from '../../policy/paths.js';
import { PRIVATE, SYSTEM_FOLDERS, textOf } from '../../sandbox/native/loose.js';
import { isProgramData } from '../../sandbox/native/reach.js';
import { covers, factsOf, leadsThrough, namesIn, realPath } from '../../sandbox/native/view.js';
import type { KnownPaths } from '../../types/findings.js';
import { configFilesOf } from '../../types/known-paths.js';
import { isCode, isGeneral, pathsIn } from './named.js';

type Context = { readonly knownPaths: KnownPaths; readonly env: Environment };

export interface FromSettings {
  readonly paths: readonly string[];
  /** What `rememberSettings` has to save before the server starts. */
  readonly unsaved?: JsonObject;
}

const VERSION = 1;
const MOST_BYTES = 64 << 10;
const MOST_PATHS = 50;
const KINDS = String.raw`\.(?:json[c5]?|ya?ml|toml|ini|cfg|conf|env(?:\.\w+)?)`;
const SETTINGS_FILE = new RegExp(`${KINDS}$`, 'i');
const MENTION = new RegExp(String.raw`${KINDS}\b`, 'i');
/** A comment, a string in either kind of quotes, or a bare value after `key:`, `KEY=` or `- `. */
const TOKEN =
  /(?:^|[ \t])(?:[#;]|\/\/).*|"((?:[^"\\\n]|\\.)*)"|'([^'\n]*)'|(?:=[ \t]*|[:-][ \t]+)((?:[/~$]|\w+:\/)(?:[^\s"]| (?![#;]))*)/gm;
const ABSOLUTE = /^(?:\/|~\/|\$HOME\/|(?:jdbc:)?(?:file|sqlite3?|duckdb)(?:\+\w+)?:\/)/;

export function settingsRecordOf(ownHome: string): string {
  return `${ownHome}.settings paths`;
}

/** `named` is what the entry itself names for writing. This changes nothing. */
export function pathsFromSettings(
  endpoint: StdioEndpoint,
  named: readonly string[],
  ownHome: string,
  context: Context,
): FromSettings {
  // Only these words tell one entry from another, so that a new key or `mcp allow` is no cause to read again.
  const mentions = [...endpoint.args, ...Object.values(endpoint.env)].filter((word) => MENTION.test(word));
  if (mentions.length === 0) return { paths: [] };
  const entry = sha256(JSON.stringify([endpoint.cwd, mentions]));
  const file = settingsRecordOf(ownHome);
  const record = asObject(parseJson(textOf(file)));
  if (factsOf(file) && record.version !== VERSION) return { paths: [] };

  const files = { ...asObject(record.files) };
  const current = named.filter((path) => SETTINGS_FILE.test(path));
  const isNew = record.entry !== entry;
  if (isNew) for (const path of current) files[path] ??= scan(path, context);
  const paths = [...new Set(current.flatMap((path) => asTexts(files[path])))];
  return {
    paths: paths.filter((path) => mayOpen(path, context)),
    ...(isNew && { unsaved: { version: VERSION, entry, files } }),
  };
}

export async function rememberSettings(ownHome: string, record: JsonObject): Promise<void> {
  await writeAtomic(settingsRecordOf(ownHome), JSON.stringify(record));
}

function scan(file: string, context: Context): string[] {
  const { userHome } = context.knownPaths;
  const values = [...settingsText(file, context.knownPaths).matchAll(TOKEN)]
    .map(([, double, single, bare]) => double?.replaceAll('\\/', '/') ?? single ?? bare?.trim() ?? '')
    .map((value) => value.replace(/^\$\{HOME\}/, '~'))
    .filter((value) => ABSOLUTE.test(value));
  // From there a relative path leads to nothing that may be opened.
  const paths = [...new Set(values)].slice(0, MOST_PATHS).flatMap((value) => pathsIn(value, '/dev/null', userHome));
  const { project } = context.knownPaths;
  return paths
    .slice(0, MOST_PATHS)
    .filter((path) => !(project && leadsThrough([project], path)))
    .map(resolved)
    .filter((path) => mayOpen(path, context));
}

/** Empty for a file that the model or a repository may have written, and for another program's logins or settings. */
function settingsText(file: string, knownPaths: KnownPaths): string {
  const real = realPath(file);
  const facts = factsOf(real ?? file);
  if (!real || !facts?.isFile() || facts.size > MOST_BYTES) return '';
  if (knownPaths.project && leadsThrough([knownPaths.project], file)) return '';
  for (let folder = dirname(real); !covers(folder, knownPaths.userHome); folder = dirname(folder)) {
    if (existsSync(join(folder, '.git'))) return '';
  }
  const judged = /\.env\b/i.test(basename(real)) ? join(dirname(real), 'x') : real;
  if (guardsOn('read', judged, knownPaths).length > 0) return '';
  try {
    return decodeText(readFileSync(real));
  } catch {
    return '';
  }
}

/** With links resolved, as far as it exists. */
function resolved(path: string): string {
  return realPath(path) ?? join(resolved(dirname(path)), basename(path));
}

/** Whether it is plain data. Asked at each start, since a link or a program may have taken its place. */
export function mayOpen(path: string, { knownPaths, env }: Context): boolean {
  const { userHome, posternHome, project } = knownPaths;
  const facts = factsOf(path);
  const isData = !facts || facts.isDirectory() || (facts.isFile() && !isCode(path));
  if (!isData || resolved(path) !== path || (project && covers(project, path))) return false;
  const isInHome = covers(userHome, path);
  if (/(?:^|\/)\./.test(isInHome ? relative(userHome, path) : path)) return false;
  if (isGeneral(path, knownPaths) || isProgramData(path, knownPaths) || SYSTEM_FOLDERS.test(path)) return false;
  const [, top = '', second] = path.split('/');
  if (!second || top === 'dev' || !existsSync(`/${top}`)) return false;
  const others = isInHome ? [] : PRIVATE.filter((folder) => !folder.endsWith('/tmp'));
  // A login puts ~/bin on PATH as soon as it exists.
  const programs = [join(userHome, 'bin'), ...(env.PATH ?? '').split(delimiter).filter(isAbsolute)];
  const closed = [...others, ...[...programs, posternHome, ...configFilesOf(knownPaths)].map(resolved)];
  return (
    !closed.some((each) => covers(each, path) || covers(path, each)) &&
    [path, join(path, 'x')].every((each) => guardsOn('write', each, knownPaths).length === 0) &&
    // To name a folder is to offer the sockets in it.
    !namesIn(path).some((name) => factsOf(join(path, name))?.isSocket())
  );
}
