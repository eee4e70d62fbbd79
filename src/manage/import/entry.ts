import { splitWords } from '../../config/template.js';
import { asNumber, asObject, asText, isJsonObject, type Json, type JsonObject, mapValues } from '../../core/json.js';
import type { Client } from './clients.js';
import { type Origin, translatePlaceholders } from './placeholders.js';

const DESCRIPTIVE = /^(?:[_$/].*|description|name|title|comments?|notes?|icon|version|gallery|dev|source|required)$/;
/** Above this a timeout of unstated unit is in milliseconds. The clients that count seconds allow no more. */
const MOST_SECONDS = 3600;

/** Gives the first of these fields that is set, and marks them all as understood. */
type Take = (...names: string[]) => Json | undefined;

/** Another client's entry as it would stand in `config.yaml`. Whatever is left behind is noted. */
export function translateEntry(raw: JsonObject, origin: Origin): { entry: JsonObject; notes: string[] } {
  const notes = new Set<string>();
  // Some clients keep the address or the command one level down.
  const fields = isJsonObject(raw.transport) ? { ...raw, transport: undefined, ...raw.transport } : raw;
  const unread = new Set(Object.keys(fields));
  const take: Take = (...names) => {
    for (const name of names) unread.delete(name);
    return names.map((name) => fields[name]).find((value) => isSet(value));
  };
  const type = asText(take('type', 'transport', 'transportType'))?.toLowerCase();
  const url = asText(take('httpUrl', 'url', 'serverUrl'));
  const isLocal = url === undefined || (type === 'stdio' && isSet(fields.command));
  const off = isWord(take('enabled'), 'false') || isWord(take('disabled'), 'true');
  const entry = withoutUnset({
    ...(isLocal ? localPart(take) : { url, transport: transportOf(type, fields, origin.client), ...remotePart(take) }),
    enabled: off ? false : undefined,
    ...timeouts(take, origin.client),
    tools: filters(take),
  });
  const left = [...unread].filter(
    (name) => !DESCRIPTIVE.test(name) && isFilled(fields[name]) && fields[name] !== false,
  );
  if (left.length > 0) notes.add(`not carried over: ${left.join(', ')}`);
  const translated = mapValues(entry, (text) => translatePlaceholders(text, origin, (note) => notes.add(note)));
  return { entry: translated, notes: [...notes] };
}

function localPart(take: Take): JsonObject {
  const [written, args] = [take('command'), texts(take('args'))];
  const [command, ...leading] = typeof written === 'string' ? wordsOf(written, args) : texts(written);
  const passed = texts(take('env_vars')).map((name) => [name, `\${${name}:-}`]);
  return {
    command,
    args: [...leading, ...args],
    env: { ...Object.fromEntries(passed), ...textsByName(take('env', 'environment')) },
    cwd: asText(take('cwd')),
  };
}

/** Cursor takes a whole command line as `command`. A path with spaces in it is not one. */
function wordsOf(command: string, args: readonly string[]): string[] {
  const isLine = /^(?:[\w.-]+\s|"[^"]+")/.test(command) || (args.length === 0 && /\s--?[a-z]/i.test(command));
  try {
    return isLine ? splitWords(command) : [command];
  } catch {
    return [command];
  }
}

function transportOf(type: string | undefined, fields: JsonObject, client: Client): string | undefined {
  if (fields.httpUrl) return undefined;
  // Gemini CLI's plain `url` began as SSE. Any other address is tried as Streamable HTTP first, then as SSE.
  if (type === undefined) return client === 'gemini' && /\/sse\/?(?:\?|$)/.test(`${fields.url}`) ? 'sse' : undefined;
  return /^(?:remote|stdio|url)$|http/.test(type) ? undefined : type;
}

function remotePart(take: Take): JsonObject {
  const [token, tokenVariable] = [asText(take('bearer_token')), asText(take('bearer_token_env_var'))];
  const bearer = tokenVariable ? `\${${tokenVariable}}` : token;
  const fromVariables = Object.entries(textsByName(take('env_http_headers')));
  const headers = {
    ...textsByName(take('headers', 'http_headers')),
    ...Object.fromEntries(fromVariables.map(([header, name]) => [header, `\${${name}}`])),
    ...(bearer && { Authorization: `Bearer ${bearer}` }),
  };
  const login = take('oauth', 'auth');
  const details = asObject(login);
  const oauth = withoutUnset({
    client_id: details.clientId ?? details.client_id ?? details.CLIENT_ID,
    client_secret: details.clientSecret ?? details.client_secret ?? details.CLIENT_SECRET,
    scope: texts(take('scopes') ?? details.scopes ?? details.scope).join(' '),
    redirect_uri: details.redirectUri,
    redirect_port: details.callbackPort,
  });
  const logsIn = details.enabled ?? (login === true || login === 'oauth' || isSet(oauth));
  return logsIn ? { headers, auth: 'oauth', oauth } : { headers };
}

function timeouts(take: Take, client: Client): JsonObject {
  const positive = (value: Json | undefined): number | undefined => Math.max(asNumber(value) ?? 0, 0) || undefined;
  const fromMs = (value: number | undefined): number | undefined => value && value / 1000;
  const written = positive(take('timeout'));
  const isMs = client === 'gemini' || client === 'opencode' || (written ?? 0) > MOST_SECONDS;
  const timeout = isMs ? fromMs(written) : written;
  const startup = positive(take('startup_timeout_sec')) ?? fromMs(positive(take('startup_timeout_ms')));
  // opencode's limit is for fetching the tool list.
  if (client === 'opencode') return { connect_timeout: timeout };
  return { timeout: positive(take('tool_timeout_sec')) ?? timeout, connect_timeout: startup };
}

/** The other clients let an exclusion win, and postern lets `include` win, so the excluded are taken out of that. */
function filters(take: Take): JsonObject {
  const listed = take('includeTools', 'enabled_tools', 'allowedTools', 'tools');
  const exclude = texts(take('excludeTools', 'disabled_tools', 'disabledTools'));
  const include = Array.isArray(listed) && !listed.includes('*') ? texts(listed) : undefined;
  const excluded = new Set(exclude);
  if (include) return { include: include.filter((tool) => !excluded.has(tool)) };
  return exclude.length > 0 ? { exclude } : {};
}

function texts(value: Json | undefined): string[] {
  return (Array.isArray(value) ? value : [value]).flatMap((item) =>
    item === null || item === undefined ? [] : [typeof item === 'object' ? JSON.stringify(item) : String(item)],
  );
}

function textsByName(value: Json | undefined): Record<string, string> {
  if (Array.isArray(value)) {
    return Object.fromEntries(texts(value).map((line) => /^([^=:]*)[=:]? *(.*)/s.exec(line)?.slice(1) ?? []));
  }
  const set = Object.entries(asObject(value)).filter(([, item]) => item !== null);
  return Object.fromEntries(set.map(([name, item]) => [name, texts([item ?? '']).join('')]));
}

function isWord(value: Json | undefined, word: string): boolean {
  return String(value).toLowerCase() === word;
}

/** An empty list counts, because an empty filter means no tools. */
function isSet(value: Json | undefined): boolean {
  return isJsonObject(value) ? Object.keys(value).length > 0 : value !== undefined && value !== null && value !== '';
}

function isFilled(value: Json | undefined): boolean {
  return Array.isArray(value) ? value.length > 0 : isSet(value);
}

function withoutUnset(entry: JsonObject): JsonObject {
  return Object.fromEntries(Object.entries(entry).filter(([, value]) => isFilled(value)));
}
