// The settings in force, with where each comes from and with secrets masked.

import { terminalFromVariables, terminalVariable } from '../../../../config/hermes.js';
import { isBlank, keyAt, type Located, locate, locatedAt, plain, whereIs } from '../../../../config/layers/located.js';
import { mergeLayers } from '../../../../config/layers/merge.js';
import type { Config } from '../../../../config/load.js';
import { isSecretName, replaceSecrets } from '../../../../config/secrets.js';
import { escapeTemplate, parseTemplate, splitWords } from '../../../../config/template.js';
import { fromJson, type Literal, type Path, toJson, valueAt } from '../../../../config/yaml.js';
import { isJsonObject, type Json, type JsonObject } from '../../../../lib/json.js';
import { isNumeric } from '../../../../lib/numbers.js';
import { createRedactor, MASK } from '../../../../policy/redact.js';

/** One value, or one item of a list. `from` is `FILE:LINE`, the name of a variable, or `default`. */
export interface ShownValue {
  readonly path: Path;
  readonly value: Json;
  readonly from: string;
}

/** What `config show --json` prints. */
export interface ConfigReport {
  /** The lowest first. */
  readonly files: readonly string[];
  readonly config: JsonObject;
  readonly values: readonly ShownValue[];
  /** Each shared file's `include` and `exclude` for a server, which a tool must pass beside the machine's own. */
  readonly sharedFilters: readonly ShownValue[];
  readonly warnings: readonly string[];
}

export function reportOnConfig(config: Config, { defaults = false } = {}): ConfigReport {
  const { shared, own, settings, env, warnings } = config;
  const { top } = mergeLayers(shared, own);
  const written = toJson(plain(top), asTyped) as JsonObject;
  const masked = fromJson(maskSettings(written, config));
  const values = leavesOf(top, []).map(({ path, from }) => ({
    path,
    value: toJson(valueAt(masked, path) ?? null),
    from,
  }));

  const terminal = terminalFromVariables(env, (key) => locatedAt(top, ['terminal', key]));
  const fromVariables = Object.entries(maskSettings({ terminal }, config).terminal as JsonObject).map(
    ([key, value = null]) => ({ path: ['terminal', key], value, from: terminalVariable(key) }),
  );
  values.push(...fromVariables);
  if (defaults)
    values.push(
      ...defaultsBelow([], top).filter(({ path }) => !fromVariables.some((set) => `${set.path}` === `${path}`)),
    );

  const sharedFilters = shared.flatMap((layer) =>
    settings.servers.flatMap(({ name }) =>
      ['include', 'exclude'].flatMap((key) => {
        const path = ['mcp_servers', name, 'tools', key];
        const filter = locatedAt(locate(layer), path);
        return filter ? [{ path, value: toJson(plain(filter), asTyped), from: whereIs(filter) }] : [];
      }),
    ),
  );
  const files = [...shared, ...(config.exists ? [own] : [])].map(({ file }) => file);
  return { files, config: nest(values), values, sharedFilters, warnings };
}

/** Only what is at or below a key. */
export function narrowReport(report: ConfigReport, key: Path): ConfigReport {
  const isBelow = ({ path }: ShownValue): boolean => key.every((step, index) => String(path[index]) === step);
  const values = report.values.filter(isBelow);
  return { ...report, config: nest(values), values, sharedFilters: report.sharedFilters.filter(isBelow) };
}

/** `007` and `1.10` reach a server as they are written. */
function asTyped({ text, value }: Literal): Json {
  return typeof value === 'boolean' || String(value) === text ? value : text;
}

function leavesOf(located: Located, path: Path): { path: Path; from: string }[] {
  const { value } = located;
  const parts = value instanceof Map || Array.isArray(value) ? [...value.entries()] : [];
  if (parts.length > 0) return parts.flatMap(([step, part]) => leavesOf(part, [...path, step]));
  const isAbsent = path.length === 0 || (isBlank(located) && typeof path.at(-1) === 'string' && keyAt(path));
  return isAbsent ? [] : [{ path, from: whereIs(located) }];
}

function defaultsBelow(path: Path, top: Located): ShownValue[] {
  const [key, written] = [keyAt(path), locatedAt(top, path)];
  const keys = key?.kind.keys;
  const preset = key?.default;
  if (!keys || Array.isArray(preset))
    return written || preset === undefined ? [] : [{ path, value: preset, from: 'default' }];
  const entries = written?.value instanceof Map ? written.value : undefined;
  if (!entries && (written || preset === undefined)) return [];
  const names = keys.NAME ? [...(entries?.keys() ?? [])] : Object.keys(keys);
  return names.flatMap((name) => defaultsBelow([...path, name], top));
}

function nest(values: readonly ShownValue[]): JsonObject {
  const top: JsonObject = Object.create(null);
  for (const { path, value } of values) {
    let parent = top;
    for (const [index, step] of path.slice(0, -1).entries()) {
      parent[step] ??= typeof path[index + 1] === 'number' ? [] : Object.create(null);
      parent = parent[step] as JsonObject;
    }
    parent[path.at(-1) ?? ''] = structuredClone(value);
  }
  return top;
}

const HEADERS = ['headers', 'extra_headers', 'default_headers'];
const PLAIN_HEADER = /^(?:accept(?:-\w+)?|content-type|user-agent|[\w-]+-version)$/i;
/** Our own keys whose names only sound like a secret's. */
const PLAIN_KEY = /^(?:auth|redact_secrets|secret_variables|max_\w+)$/;
const SCHEME = /^(?:bearer|basic|token|bot)?\s*$/i;
const URL_LOGIN = /(?<=:\/\/)[^\s/@:]+(?=@)/g;
/** Stands for a reference while secrets are looked for, so that one that is only partly typed in is found too. */
const MARK = /\ue000(\d+)\ue001/;

/**
 * Masks the secrets in settings as they are written. References are left unexpanded, so what they stand for is never
 * at hand. `security.redact_secrets` has no say here, since this output is made to be pasted.
 */
function maskSettings(written: JsonObject, config: Config): JsonObject {
  const { secrets, settings } = config;
  const { redact } = createRedactor(secrets, { shapes: true });
  const declared = settings.servers.flatMap((server) => server.secretVariables);
  const isSecret = (path: Path): boolean => {
    const [name = '', section = ''] = path.filter((step) => typeof step === 'string').reverse();
    if (HEADERS.includes(section)) return !PLAIN_HEADER.test(name);
    if (section === 'store' && name === 'url') return true;
    return declared.includes(name) || (isSecretName(name.replace(/(key|token)s$/i, '$1')) && !PLAIN_KEY.test(name));
  };
  const references: string[] = [];
  const withMarks = (text: string): string =>
    parseTemplate(text)
      .map((part) =>
        part.kind === 'text' ? escapeTemplate(part.text) : `\ue000${references.push(part.source) - 1}\ue001`,
      )
      .join('');
  const maskReference = (source: string, isInSecret: boolean): string => {
    const part = parseTemplate(source)[1];
    if (part?.kind === 'command') return `\${cmd:${redact(maskCommand(part.line))}}`;
    if (part?.kind !== 'variable' || !part.fallback) return source;
    const fallback = source.slice(source.indexOf(':-') + 2, -1);
    return `\${${part.name}:-${isInSecret ? MASK : maskSettings({ [part.name]: fallback }, config)[part.name]}}`;
  };
  const hide = (secret: string): string =>
    secret
      .split(MARK)
      .map((piece, at) =>
        at % 2 ? maskReference(references[Number(piece)] ?? '', true) : SCHEME.test(piece) ? piece : MASK,
      )
      .map((piece) => (piece.startsWith('${') ? `\ue000${references.push(piece) - 1}\ue001` : piece))
      .join('');
  const finish = (text: string): string =>
    text
      .split(MARK)
      .map((piece, at) => (at % 2 ? maskReference(references[Number(piece)] ?? '', false) : redact(piece)))
      .join('');

  const marked = mapLeaves(written, [], (value, path) => {
    if (isNumeric(value)) return isSecret(path) ? MASK : value;
    if (typeof value !== 'string') return value;
    const text = withMarks(path.at(-1) === 'key_cmd' ? maskCommand(value) : value);
    return isSecret(path) ? hide(text) : text.replace(URL_LOGIN, hide);
  });
  const masked = replaceSecrets(marked as JsonObject, hide);
  return mapLeaves(masked, [], (value) => (typeof value === 'string' ? finish(value) : value)) as JsonObject;
}

function mapLeaves(value: Json, path: Path, change: (leaf: Json, path: Path) => Json): Json {
  if (Array.isArray(value)) return value.map((item, index) => mapLeaves(item, [...path, index], change));
  if (!isJsonObject(value)) return change(value, path);
  const entries = Object.entries(value).map(([key, item = null]) => [key, mapLeaves(item, [...path, key], change)]);
  return Object.fromEntries(entries);
}

function maskCommand(line: string): string {
  try {
    const words = splitWords(line);
    // What `echo` prints is the secret itself.
    if (/^(?:echo|printf)$/.test(words[0] ?? '')) return `${words[0]} ${MASK}`;
    const masked = replaceSecrets({ args: words }, () => MASK).args as string[];
    return masked.some((word, index) => word !== words[index]) ? masked.join(' ') : line;
  } catch {
    return MASK;
  }
}
