import { statSync } from 'node:fs';
import { dirname, isAbsolute, resolve } from 'node:path';
import { splitWords } from '../config/expand.js';
import { moveSecrets, variableName } from '../config/secrets.js';
import type { Host } from '../host.js';
import { PosternError } from '../lib/errors.js';
import type { Json, JsonObject } from '../lib/json.js';
import { isInside } from '../policy/paths.js';
import { type Candidate, checkCandidate, checkServerName } from './candidate.js';
import { dependsOnFolder, SCRIPT, startingIn } from './folder.js';
import { type Widening, widened } from './sandbox.js';
import { savedEntry, variablesIn, variablesOnlyFor } from './saved.js';

interface Preset {
  readonly command: string;
  readonly args: readonly string[];
  readonly adviceOnFailure: string;
}

export const PRESETS: Readonly<Record<string, Preset>> = {
  codex: {
    command: 'codex',
    args: ['mcp-server'],
    adviceOnFailure:
      'The newest Codex no longer has the mcp-server verb. See whether `codex --help` lists it; if not, use an older Codex.',
  },
};

export interface ServerRequest {
  readonly name: string;
  readonly preset?: string;
  readonly command?: string;
  readonly args?: readonly string[];
  readonly env?: Readonly<Record<string, string>>;
  readonly cwd?: string;
  readonly sandbox?: boolean;
  readonly widening?: Widening;
  readonly url?: string;
  readonly headers?: Readonly<Record<string, string>>;
  readonly transport?: 'stdio' | 'http' | 'sse';
  readonly auth?: 'oauth' | 'header';
  /** For `auth: header`. Without it, the entry refers to `apiKeyVariable`. */
  readonly apiKey?: string;
  readonly trust?: string;
  readonly connectTimeoutSeconds?: number;
}

export function apiKeyVariable(server: string): string {
  return `MCP_${variableName(server)}_API_KEY`;
}

/** Turns what the owner asked for into an entry without secrets. It writes nothing and starts nothing. */
export async function planAdd(
  host: Pick<Host, 'config' | 'expandScope' | 'home' | 'workspace'>,
  request: ServerRequest,
): Promise<Candidate> {
  const { name, url, trust, connectTimeoutSeconds } = request;
  checkServerName(name);
  const endpoint = url === undefined ? localEntry(request, host) : remoteEntry(url, request);
  const typed = { ...endpoint, trust, connect_timeout: connectTimeoutSeconds };
  // A new key for an entry that is being replaced takes the old one's line.
  const freed = (await variablesOnlyFor(host, name)).filter((key) => !variablesIn(typed).includes(key));
  const taken = Object.fromEntries(Object.entries(host.config.env).filter(([key]) => !freed.includes(key)));
  const { entry, secrets } = moveSecrets(name, withoutBlanks(typed), taken);
  const candidate = { name, entry, variables: secrets, replaces: await savedEntry(host.home, name) };
  checkCandidate(host, candidate);
  return candidate;
}

/** Leaves out what is undefined or an empty list or section, so that no default is written. */
export function withoutBlanks(entry: JsonObject): JsonObject {
  return Object.fromEntries(
    Object.entries(entry).filter(
      ([, value]) => value !== undefined && !(typeof value === 'object' && Object.keys(value ?? {}).length === 0),
    ),
  );
}

function localEntry(request: ServerRequest, { workspace, home }: Pick<Host, 'home' | 'workspace'>): JsonObject {
  const preset = PRESETS[request.preset ?? ''];
  const line = request.command?.trim() || preset?.command;
  if (!line)
    throw usage('Say what to connect to: --url ADDRESS, --command PROGRAM, --preset codex or -- COMMAND ARGS.');
  if (request.auth || Object.keys(request.headers ?? {}).length > 0 || (request.transport ?? 'stdio') !== 'stdio') {
    throw usage('--header, --auth and --transport need --url. A local server takes its keys by --env NAME=VALUE.');
  }
  const cwd = request.cwd && !/^[~$]/.test(request.cwd) ? resolve(workspace, request.cwd) : request.cwd;
  const isFile = (word: string): boolean => {
    try {
      return statSync(resolve(cwd ?? workspace, word)).isFile();
    } catch {
      return false;
    }
  };
  // `--command "npx -y pkg"` is a whole line, unlike the path of a program with a space in it.
  const isLine = /^[^\s\\/]+\s/.test(line) && !isFile(line);
  const [command = line, ...leading] = isLine ? splitWords(line) : [line];
  const args = [...leading, ...(request.args ?? (isLine ? [] : (preset?.args ?? [])))];
  // The entry will be started from any folder.
  const anchored = (word: string): string => (!cwd && isFile(word) ? resolve(workspace, word) : word);
  const words = args.map((arg) => (SCRIPT.test(arg) ? anchored(arg) : arg));
  const entry = {
    command: /[\\/]/.test(command) ? anchored(command) : command,
    args: words,
    env: request.env,
    cwd,
    sandbox: request.sandbox || request.widening?.hosts ? sandboxFor(words, home.userHome) : undefined,
  };
  const placed = dependsOnFolder(entry, workspace) ? startingIn(entry, workspace) : entry;
  return widened(placed, request.widening ?? {}, { workspace, home });
}

/** A server that is a script has to be able to read its own folder, from wherever postern is started. */
function sandboxFor(args: readonly string[], userHome: string): Json {
  const folders = args
    .filter((arg) => SCRIPT.test(arg) && isAbsolute(arg))
    .map((script) => {
      const folder = dirname(script);
      return isInside(folder, userHome) ? script : folder;
    });
  return folders.length > 0 ? { read: folders } : true;
}

function remoteEntry(url: string, request: ServerRequest): JsonObject {
  const { name, auth, apiKey, transport } = request;
  if (request.command || request.args || request.cwd || transport === 'stdio') {
    throw usage('Give either --url or a command, not both.');
  }
  if (Object.keys(request.env ?? {}).length > 0) throw usage('--env is for a local server. With --url, use --header.');
  if (request.sandbox) throw usage('--sandbox is for a local server: one with --url runs elsewhere.');
  if (Object.values(request.widening ?? {}).some(Boolean))
    throw usage('--reach and --unconfined are for a local server: one with --url runs elsewhere.');
  const headers = { ...request.headers };
  if (auth === 'header' && Object.keys(headers).length === 0) {
    headers.Authorization = `Bearer ${apiKey?.replace(/^bearer\s+/i, '') || `\${${apiKeyVariable(name)}}`}`;
  }
  return {
    url,
    transport: transport === 'sse' ? transport : undefined,
    headers,
    auth: auth === 'oauth' ? auth : undefined,
  };
}

function usage(message: string): PosternError {
  return new PosternError('usage', message);
}
