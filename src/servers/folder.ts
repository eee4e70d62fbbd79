// Ties an entry to the folder that its relative paths mean, since a saved server is started from any folder.
import { existsSync } from 'node:fs';
import { basename, isAbsolute, resolve } from 'node:path';
import { escapeTemplate } from '../config/template.js';
import { asObject, asText, type JsonObject, mapValues } from '../lib/json.js';

export const SCRIPT = /\.(?:[cm]?[jt]s|py|rb|sh|php|jar|dll)$/;
/** `.`, `./x` and `../x`. */
export const DOTTED = /^\.{1,2}(?:[\\/]|$)/;
/** A file that a server may have yet to make. */
export const DATA_FILE = /^[\w./\\ -]+\.(?:db|sqlite3?|jsonl?|ya?ml|toml|env|log|txt|csv)$/;
/** Command lines that run the project in the current folder. */
const PROJECT_RUNNER =
  /^(?:(?:npm|pnpm|bun|uv|poetry|pipenv|pdm|cargo|go|dotnet|bundle|deno)(?: -\S+)* (?:run|start|task|exec)|make|mvn|gradle|docker[ -]compose)(?: |$)/;

/** Neither absolute nor an address, and not begun by `~` or a reference. */
export function isRelative(path: string): boolean {
  return path !== '' && !isAbsolute(path) && !/^(?:[~$%\\/]|[A-Za-z][\w+.-]*:)/.test(path);
}

/** The words of a local server's entry that could be relative paths, also after `--flag=` and before Docker's `:`. */
export function relativeWords({ command, args, env }: JsonObject): string[] {
  const program = /[\\/]/.test(asText(command) ?? '') ? [command] : [];
  return [...program, ...[args].flat(), ...Object.values(asObject(env))]
    .filter((word) => typeof word === 'string')
    .flatMap((word) => [
      word,
      ...word
        .split(/\s+/)
        .filter((part) => DOTTED.test(part) || (word.includes(' ') && !isAbsolute(word) && SCRIPT.test(part))),
    ])
    .map((word) => word.replace(/^[\w-]+=/, '').replace(/^(\.[^:]*):.*/, '$1'))
    .filter((word) => isRelative(word) && !word.startsWith('-'));
}

/** Whether the entry would run or serve something else if it were started outside `folder`. */
export function dependsOnFolder(entry: JsonObject, folder: string): boolean {
  const words = [basename(asText(entry.command) ?? ''), ...[entry.args ?? []].flat()].map(String);
  const module = words.includes('-m') ? words[words.indexOf('-m') + 1]?.split('.')[0] : undefined;
  const isHere = (word: string): boolean => existsSync(resolve(folder, word));
  const isPath = (word: string): boolean =>
    DOTTED.test(word) || DATA_FILE.test(word) || (SCRIPT.test(word) && !word.startsWith('@')) || isHere(word);
  return (
    isRelative(asText(entry.cwd) ?? '') ||
    relativeWords(entry).some(isPath) ||
    (module !== undefined && [module, `${module}.py`].some(isHere)) ||
    (PROJECT_RUNNER.test(words.join(' ')) && !words.some((word) => isAbsolute(word)))
  );
}

/** The entry with `folder` for `${workspaceFolder}`. */
export function withWorkspace(entry: JsonObject, folder: string): JsonObject {
  return mapValues(entry, (text) =>
    text.replace(/(?<!\$)\$\{workspaceFolder(Basename)?\}/g, (_whole, last) =>
      escapeTemplate(last ? basename(folder) : folder),
    ),
  );
}

/** A local server's entry that starts in `folder`, or in its own `cwd` as seen from there. */
export function startingIn(entry: JsonObject, folder: string): JsonObject {
  const cwd = asText(entry.cwd) || '.';
  return entry.command && isRelative(cwd) ? { ...entry, cwd: resolve(escapeTemplate(folder), cwd) } : entry;
}
