// `postern mcp connect`: adds postern to another MCP client's list of servers.
import { existsSync } from 'node:fs';
import { readForEditing } from '../../../config/encoding.js';
import { CLIENT_NAMES, type Client, findClient, userFiles, type Whereabouts } from '../../../import/clients.js';
import { parseDocument } from '../../../import/document.js';
import { PosternError } from '../../../lib/errors.js';
import { writeAtomic } from '../../../lib/files.js';
import { canonicalJson, isJsonObject, type JsonObject } from '../../../lib/json.js';
import { withLock } from '../../../lib/lock.js';
import { setInJson, setInToml } from './edit.js';

export interface Launch {
  readonly name: string;
  readonly command: string;
  readonly args: string[];
  readonly env?: Record<string, string>;
  readonly isHub?: boolean;
}

export interface Connection {
  readonly title: string;
  readonly file: string;
  /** The entry as a file of its own. */
  readonly text: string;
  /** False if the entry is there already. */
  write(replace: boolean): Promise<boolean>;
}

type Format = { key: string; syntax: 'json' | 'toml'; entry(launch: Launch): JsonObject };

const plain = ({ command, args, env }: Launch): JsonObject => ({ command, args, env });
const typed = (launch: Launch): JsonObject => ({ type: 'stdio', ...plain(launch) });
/** Codex begins a turn without a server that is slow to start, unless it is required. A hub's first list can take 10 s. */
const awaited = (launch: Launch): JsonObject => ({
  ...plain(launch),
  ...(launch.isHub && { required: true, startup_timeout_sec: 30 }),
});

const FORMATS: Readonly<Partial<Record<Client, Format>>> = {
  'claude-code': { key: 'mcpServers', syntax: 'json', entry: typed },
  'claude-desktop': { key: 'mcpServers', syntax: 'json', entry: plain },
  cursor: { key: 'mcpServers', syntax: 'json', entry: plain },
  vscode: { key: 'servers', syntax: 'json', entry: typed },
  windsurf: { key: 'mcpServers', syntax: 'json', entry: plain },
  codex: { key: 'mcp_servers', syntax: 'toml', entry: awaited },
  gemini: { key: 'mcpServers', syntax: 'json', entry: plain },
  opencode: {
    key: 'mcp',
    syntax: 'json',
    entry: ({ command, args, env }) => ({ type: 'local', command: [command, ...args], environment: env }),
  },
};

export function planConnection(word: string, launch: Launch, where: Whereabouts): Connection {
  const client = findClient(word);
  const format = client && FORMATS[client];
  if (!client || !format)
    throw new PosternError('usage', `The client must be one of ${Object.keys(FORMATS).join(', ')}, not "${word}".`);
  // VS Code's settings.json is where it used to keep servers.
  const files = userFiles(client, where).filter((file) => client !== 'vscode' || file.endsWith('mcp.json'));
  const file = files.find((candidate) => existsSync(candidate)) ?? files[0] ?? '';
  const entry: JsonObject = JSON.parse(JSON.stringify(format.entry(launch)));
  const change = { ...format, name: launch.name, value: entry };
  return {
    file,
    title: CLIENT_NAMES[client],
    text: edited('', change),
    write: (replace) => withLock(file, () => writeEntry(file, change, replace)),
  };
}

type Change = Pick<Format, 'key' | 'syntax'> & { name: string; value: JsonObject };

function edited(text: string, { syntax, key, name, value }: Change): string {
  return (syntax === 'toml' ? setInToml : setInJson)(text, [key, name], value);
}

async function writeEntry(file: string, change: Change, replace: boolean): Promise<boolean> {
  const { syntax, key, name, value } = change;
  const { text, encode } = await readForEditing(file);
  const before = parseDocument(text, file, syntax).data;
  const servers = before[key] ?? {};
  const byHand = `${file} is unchanged. Add the entry by hand: the same command with --print shows it.`;
  if (!isJsonObject(servers))
    throw new PosternError('client_uneditable', `${key} is not a list of servers by name. ${byHand}`);
  const present = servers[name];
  const isSame = isJsonObject(present) && canonicalJson({ ...present, ...value }) === canonicalJson(present);
  if (isSame) return false;
  if (present !== undefined && !replace)
    throw new PosternError('entry_exists', `${file} has a different entry named ${name}. To replace it, add --force.`);

  const expected = canonicalJson({ ...before, [key]: { ...servers, [name]: value } });
  const next = attempt(() => {
    const candidate = edited(text, change);
    return canonicalJson(parseDocument(candidate, file, syntax).data) === expected ? candidate : undefined;
  });
  if (next === undefined) throw new PosternError('client_uneditable', `Its layout allows no safe edit, so ${byHand}`);
  await writeAtomic(file, encode(next));
  return true;
}

function attempt<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}
