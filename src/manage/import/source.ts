import { existsSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { PosternError } from '../../core/errors.js';
import { asObject, isJsonObject, type Json, type JsonObject } from '../../core/json.js';
import { counted, matchesGlob } from '../../core/text.js';
import { type Client, PROJECT_FILES } from './clients.js';
import { type Document, parseDocument, readSmallFile, refuseUnescapedPaths } from './document.js';
import { translateEntry } from './entry.js';

const MAX_SERVERS = 200;
const GEMINI_FIELDS = ['httpUrl', 'includeTools', 'excludeTools', 'trust'];
const GEMINI_SETTINGS = [
  'contextFileName',
  'selectedAuthType',
  'autoAccept',
  'general',
  'ide',
  'ui',
  'security',
  'mcp',
];

export interface SourceServer {
  readonly name: string;
  /** As it would stand in `config.yaml`, with its secrets still in it. */
  readonly entry: JsonObject;
  readonly notes: readonly string[];
}

/** One client's file, read. */
export interface Source {
  readonly file: string;
  /** Absent where the file has the form that several clients share. */
  readonly client?: Client;
  readonly data: JsonObject;
  readonly servers: readonly SourceServer[];
  readonly notes: readonly string[];
}

export interface SourceOptions {
  /** Otherwise it is told from the content. */
  readonly client?: Client;
  /** The folders that count as here, for Claude Code's lists by project. */
  readonly folders?: readonly string[];
}

export async function readSource(file: string, options: SourceOptions = {}): Promise<Source> {
  return interpretSource(parseDocument(await readSmallFile(file), file), file, options);
}

export function interpretSource(document: Document, file: string, options: SourceOptions): Source {
  const { data } = document;
  const client = options.client ?? guessClient(document, file);
  const { here, elsewhere } = claudeProjects(data, options.folders ?? []);
  const listed = Object.entries({ ...serverList(data), ...asObject(here.mcpServers) });
  if (listed.length > MAX_SERVERS) {
    throw new PosternError('import_unreadable', `${file} lists more than ${MAX_SERVERS} servers. Split it.`);
  }
  refuseUnescapedPaths(document, Object.fromEntries(listed), file);
  const origin = {
    client: client ?? 'claude-code',
    inputs: [data.inputs ?? asObject(data.mcp).inputs].flat().filter(isJsonObject),
    pluginRoot: existsSync(join(dirname(file), '.claude-plugin')) ? dirname(resolve(file)) : undefined,
  };
  const servers = listed.flatMap(([name, raw]): SourceServer[] => {
    // JSON has no comments, so people write them as members.
    if (!isJsonObject(raw)) return /^[_/$#]|comment|note/i.test(name) ? [] : [{ name, entry: {}, notes: [] }];
    if (client === 'hermes' && 'mcp_servers' in data) return [{ name, entry: raw, notes: [] }];
    const off = isSwitchedOff(name, data, here) && { disabled: true };
    const filter = client === 'opencode' && opencodeFilter(name, data);
    return [{ name, ...translateEntry({ ...filter, ...raw, ...off }, origin) }];
  });
  const others = `${counted(elsewhere, 'more server')} for other projects: run the import in those to bring them`;
  return { file, client, data, servers, notes: elsewhere > 0 ? [others] : [] };
}

function serverList(data: JsonObject): JsonObject {
  const named = (key: string): Json | undefined => Object.entries(data).find(([as]) => as.toLowerCase() === key)?.[1];
  const wrapped = [
    named('mcpservers'),
    named('mcp_servers'),
    data.servers,
    data['mcp.servers'],
    asObject(data.mcp).servers,
  ];
  const lists = wrapped.map(byName).filter((list) => !isEntry(list));
  if (wrapped.some((list) => list !== undefined)) return Object.assign({}, ...lists.reverse());
  // opencode's `mcp`, or a plugin's file, which is the bare list. Settings sit among those, so only entries count.
  const bare = isJsonObject(data.mcp) && !isEntry(data.mcp) ? data.mcp : data;
  return Object.fromEntries(Object.entries(bare).filter(([name, raw]) => name !== 'statusLine' && isEntry(raw)));
}

function byName(list: Json | undefined): JsonObject {
  if (!Array.isArray(list)) return asObject(list);
  return Object.fromEntries(list.filter(isJsonObject).map((raw, index) => [String(raw.name ?? index + 1), raw]));
}

function isEntry(raw: Json | undefined): boolean {
  const { command, url, httpUrl, serverUrl } = asObject(raw);
  return Array.isArray(command) || [command, url, httpUrl, serverUrl].some((value) => typeof value === 'string');
}

function guessClient({ syntax, data }: Document, file: string): Client | undefined {
  if (syntax === 'toml') return 'codex';
  if ('mcp_servers' in data) return 'hermes';
  const entries = Object.values(serverList(data)).map(asObject);
  const uses = (field: string): boolean => entries.some((raw) => field in raw);
  if (`${data.$schema}`.includes('opencode') || entries.some(({ command }) => Array.isArray(command)))
    return 'opencode';
  if ('servers' in data || 'mcp.servers' in data || 'servers' in asObject(data.mcp)) return 'vscode';
  if (!('mcpServers' in data) && entries.some(({ type }) => type === 'remote')) return 'opencode';
  if (GEMINI_FIELDS.some(uses) || GEMINI_SETTINGS.some((key) => key in data)) return 'gemini';
  if (uses('serverUrl')) return 'windsurf';
  const path = file.replaceAll('\\', '/');
  const [client] = Object.entries(PROJECT_FILES).find(([, names]) => names.some((name) => path.endsWith(name))) ?? [];
  return client as Client | undefined;
}

/** `claude mcp add` files a server under the current project unless told otherwise. */
function claudeProjects(data: JsonObject, folders: readonly string[]): { here: JsonObject; elsewhere: number } {
  const projects = Object.entries(asObject(data.projects));
  const here = folders.map((folder) => projects.find(([path]) => resolve(path) === folder)).find(Boolean);
  const others = projects.filter((project) => project !== here);
  const elsewhere = others.flatMap(([, project]) => Object.keys(asObject(asObject(project).mcpServers))).length;
  return { here: asObject(here?.[1]), elsewhere };
}

/** Gemini CLI and Claude Code switch a server off outside its own entry. */
function isSwitchedOff(name: string, data: JsonObject, project: JsonObject): boolean {
  const { allowed = data.allowMCPServers, excluded = data.excludeMCPServers } = asObject(data.mcp);
  if (Array.isArray(allowed) && !allowed.includes(name)) return true;
  return [excluded, project.disabledMcpServers].some((list) => Array.isArray(list) && list.includes(name));
}

/** opencode filters all tools in one place, by globs on `SERVER_TOOL`. This gives one server's share, as fields. */
function opencodeFilter(name: string, data: JsonObject): JsonObject {
  const rules = Object.entries({ ...asObject(data.tools), ...asObject(data.permission) });
  const tools = (wanted: readonly Json[]): string[] =>
    rules.flatMap(([glob, rule]) => {
      if (!wanted.includes(rule ?? null)) return [];
      if (glob.startsWith(`${name}_`)) return [glob.slice(name.length + 1)];
      return glob !== '*' && glob.endsWith('*') && matchesGlob(glob, `${name}_`) ? ['*'] : [];
    });
  const off = tools([false, 'deny']);
  return off.includes('*') ? { includeTools: tools([true, 'allow', 'ask']), excludeTools: off } : { excludeTools: off };
}
