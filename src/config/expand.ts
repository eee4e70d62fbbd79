import { basename, sep } from 'node:path';
import { PosternError } from '../lib/errors.js';
import { expandTilde } from '../lib/home.js';
import { asObject, type Json, mapValues } from '../lib/json.js';
import type { Environment } from '../lib/runtime.js';
import { isSecretName, secretsOf } from './secrets.js';
import type { Endpoint } from './settings.js';
import { type Part, parseTemplate, splitWords, usesCommand } from './template.js';

export { splitWords, usesCommand } from './template.js';

export interface ExpandScope {
  readonly env: Environment;
  readonly userHome: string;
  readonly workspace: string;
  /** Runs the words of a `${cmd:...}` and gives what they print. Without it, such a reference is refused. */
  runCommand?(argv: string[]): Promise<string>;
  /** Told of each secret that an expansion brings in, so that it can be masked. */
  onSecret?(value: string): void;
  /** What only the store may use, and no reference may bring in. */
  readonly storeSecrets?: { isVariable(name: string): boolean; isIn(text: string): boolean };
}

/** Fills in `${...}` references and a leading `~`. What a reference gives is never expanded again. */
export async function expand(text: string, scope: ExpandScope): Promise<string> {
  const expanded = await fill(partsOf(text, scope), scope);
  if (scope.storeSecrets?.isIn(expanded)) throw forTheStore("A value holds the store's key, URL or password, which");
  return expanded;
}

function forTheStore(subject: string): PosternError {
  const why = 'since with it a server could approve its own calls. Give the server a login of its own.';
  return new PosternError('store_secret', `${subject} is for postern's store alone, ${why}`);
}

/** Expands every string of an endpoint, one after the other, since a secret store may ask for a touch or a PIN. */
export async function expandEndpoint<E extends Endpoint>(endpoint: E, scope: ExpandScope): Promise<E> {
  const { args, rest } = splitArguments(endpoint);
  const results = new Map<string, string>();
  for (const template of textsIn(rest)) results.set(template, await expand(template, scope));
  const expanded = mapValues(rest, (text) => results.get(text) ?? text);
  const filled: string[] = [];
  for (const [index, arg] of args.entries()) {
    const own = argumentScope(expanded, args, index, scope);
    // What an argument shares with a variable has been fetched already.
    filled.push((usesCommand(arg) ? results.get(arg) : undefined) ?? (await expand(arg, own)));
  }
  const whole = args.length > 0 ? { ...expanded, args: filled } : expanded;
  for (const secret of secretsOf(whole)) scope.onSecret?.(secret);
  return whole;
}

/** The same with `expandKnown`, to judge what an entry would run. */
export function expandKnownEndpoint<E extends Endpoint>(endpoint: E, scope: ExpandScope): E {
  const known = mapValues(endpoint, (text) => expandKnown(text, scope));
  const { args } = splitArguments(endpoint);
  const filled = args.map((arg, index) => expandKnown(arg, argumentScope(known, args, index, scope)));
  return args.length > 0 ? { ...known, args: filled } : known;
}

/** For an endpoint, or an entry in the config's spelling. */
function splitArguments<T>(value: T): { args: string[]; rest: T } {
  const { args } = asObject(value as Json);
  return Array.isArray(args) ? { args: args.map(String), rest: { ...value, args: [] } } : { args: [], rest: value };
}

/**
 * An argument sees the entry's own variables first. mcp-remote fills them into a header by itself, which keeps a key
 * out of the list of processes, so there they stay as written.
 */
function argumentScope(entry: unknown, args: readonly string[], index: number, scope: ExpandScope): ExpandScope {
  const { command, env } = asObject(entry as Json);
  const staysWritten =
    args[index - 1] === '--header' && [command, ...args].some((word) => /(?:^|[\\/])mcp-remote\b/.test(`${word}`));
  const own = Object.entries(asObject(env)).map(([name, value]) => [name, staysWritten ? `\${${name}}` : `${value}`]);
  return {
    ...scope,
    env: { ...scope.env, ...Object.fromEntries(own) },
    onSecret: (value) => {
      if (!/^\$\{\w+\}$/.test(value)) scope.onSecret?.(value);
    },
  };
}

function textsIn(value: unknown): Set<string> {
  const texts = new Set<string>();
  mapValues(value, (text) => {
    texts.add(text);
    return text;
  });
  return texts;
}

/** Expands what it can at once: commands and unset variables stay as written. */
export function expandKnown(text: string, scope: ExpandScope): string {
  const join = (parts: readonly Part[]): string =>
    parts
      .map((part) => {
        if (part.kind === 'text') return part.text;
        if (part.kind === 'command') return part.source;
        const value = lookUp(part.name, scope);
        return !value && part.fallback ? join(part.fallback) : (value ?? part.source);
      })
      .join('');
  return join(partsOf(text, scope));
}

/** The variables that a value refers to, that have no default and are not set. */
export function unsetVariables(value: unknown, scope: ExpandScope): string[] {
  const { args, rest } = splitArguments(value);
  const unsetIn = (text: string, where: ExpandScope): string[] =>
    parseTemplate(text).flatMap((part) =>
      part.kind === 'variable' && !part.fallback && lookUp(part.name, where) === undefined ? [part.name] : [],
    );
  const inArguments = args.flatMap((arg, index) => unsetIn(arg, argumentScope(rest, args, index, scope)));
  return [...new Set([...inArguments, ...[...textsIn(rest)].flatMap((text) => unsetIn(text, scope))])];
}

function partsOf(text: string, scope: ExpandScope): Part[] {
  if (expandTilde(text, '') === text) return parseTemplate(text);
  return [{ kind: 'text', text: scope.userHome }, ...parseTemplate(text.slice(1))];
}

async function fill(parts: readonly Part[], scope: ExpandScope): Promise<string> {
  let result = '';
  for (const part of parts) {
    if (part.kind === 'text') result += part.text;
    else if (part.kind === 'command') result += await fetchSecret(part.line, scope);
    else result += await fillVariable(part.name, part.fallback, scope);
  }
  return result;
}

async function fillVariable(name: string, fallback: readonly Part[] | undefined, scope: ExpandScope): Promise<string> {
  const value = lookUp(name, scope);
  if (!value && fallback) return fill(fallback, scope);
  if (value === undefined) {
    if (scope.storeSecrets?.isVariable(name)) throw forTheStore(name);
    throw new PosternError('unset_variable', `${name} is not set. Export it, or add ${name}=... to postern's .env.`);
  }
  if (value && isSecretName(name)) scope.onSecret?.(value);
  return value;
}

async function fetchSecret(line: string, scope: ExpandScope): Promise<string> {
  if (!scope.runCommand) throw new PosternError('config_invalid', '${cmd:...} cannot be used here.');
  // Split first, so that a variable's value is one word whatever it holds.
  const argv: string[] = [];
  for (const word of splitWords(line)) argv.push(await expand(word, { ...scope, runCommand: undefined }));
  if (argv.length === 0) throw new PosternError('config_invalid', '${cmd:} names no command.');
  const value = (await scope.runCommand(argv)).replace(/\r?\n$/, '');
  if (value) scope.onSecret?.(value);
  return value;
}

function lookUp(name: string, scope: ExpandScope): string | undefined {
  if (name === 'userHome') return scope.userHome;
  if (name === 'workspaceFolder') return scope.workspace;
  if (name === 'workspaceFolderBasename') return basename(scope.workspace);
  if (name === 'pathSeparator' || name === '/') return sep;
  // Windows ignores letter case in names, and a copy of its environment does not.
  const same = (key: string): boolean => key.toUpperCase() === name.toUpperCase();
  const key = process.platform === 'win32' ? (Object.keys(scope.env).find(same) ?? name) : name;
  return Object.hasOwn(scope.env, key) ? scope.env[key] : undefined;
}
