// The other files in which a client keeps what it allows of its servers.
import { existsSync } from 'node:fs';
import { readdir, readFile, stat } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { errorMessage, PosternError } from '../lib/errors.js';
import { asObject, isJsonObject, type JsonObject, parseJson } from '../lib/json.js';
import { appsFolder, type Client, PROJECT_FILES, userFiles, type Whereabouts } from './clients.js';
import { parseDocument, readSmallFile } from './document.js';
import { CURSOR_DISABLED, GEMINI_ENABLEMENT } from './permissions.js';

export interface Related {
  readonly file: string;
  readonly data: JsonObject;
  /** Why it cannot be read. */
  readonly problem?: string;
}

/** A database is read through a copy. */
const MAX_DATABASE_BYTES = 2 ** 30;
const EDITOR_KEYS = ['mcp.enablement', 'cursor/disabledMcpServers', 'cursor/disabledGlobalMcpServers'];
const CLAUDE_MANAGED: Partial<Record<NodeJS.Platform, string>> = {
  darwin: '/Library/Application Support/ClaudeCode',
  linux: '/etc/claude-code',
  win32: 'C:\\Program Files\\ClaudeCode',
};

/** Those beside `file` and in the project, and with `where` the owner's own. */
export async function readRelated(
  client: Client,
  file: string,
  project: string | undefined,
  where?: Whereabouts,
): Promise<Related[]> {
  const files = new Set(await relatedFiles(client, file, project, where));
  files.delete(file);
  const read = (path: string): Promise<Related> =>
    readSettings(path).then(
      (data) => ({ file: path, data }),
      (error: unknown) => ({ file: path, data: {}, problem: errorMessage(error) }),
    );
  const related = await Promise.all([...files].filter((path) => existsSync(path)).map(read));
  // Gemini CLI ranks the rules of all its policy files together.
  const policies = related.filter(({ data }) => Array.isArray(data.rule));
  const [first] = policies;
  if (!first) return related;
  const together = {
    file: dirname(first.file),
    data: { rule: policies.flatMap(({ data }) => [data.rule].flat().filter(isJsonObject)) },
  };
  return [...related.filter((one) => !policies.includes(one)), together];
}

async function relatedFiles(
  client: Client,
  file: string,
  project: string | undefined,
  where: Whereabouts | undefined,
): Promise<string[]> {
  const inside = (folder: string | undefined, ...names: string[]): string[] =>
    folder ? names.map((name) => join(folder, name)) : [];
  const own = where ? userFiles(client, where) : [];
  const ownFolder = own[0] && dirname(own[0]);
  const lists = [...own, ...inside(project, ...(PROJECT_FILES[client] ?? []))];
  switch (client) {
    case 'claude-code':
      return [
        ...own,
        ...inside(
          where?.env.CLAUDE_CONFIG_DIR ? ownFolder : join(ownFolder ?? dirname(file), '.claude'),
          'settings.json',
        ),
        ...inside(project, '.claude/settings.json', '.claude/settings.local.json'),
        ...inside(where && CLAUDE_MANAGED[where.platform ?? process.platform], 'managed-settings.json'),
      ];
    case 'gemini': {
      const folders = [dirname(file), ownFolder];
      const policies = await Promise.all(folders.flatMap((folder) => inside(folder, 'policies')).map(filesIn));
      const switches = folders.flatMap((folder) => inside(folder, GEMINI_ENABLEMENT));
      return [...lists, ...switches, ...policies.flat().filter((path) => path.endsWith('.toml'))];
    }
    case 'opencode':
      return [...lists, ...inside(project, '.opencode/opencode.json', '.opencode/opencode.jsonc')];
    case 'codex':
      return lists;
    case 'cursor': {
      const slug = project?.match(/[A-Za-z0-9]+/g)?.join('-');
      return [
        ...inside(ownFolder, 'cli-config.json', ...(slug ? [`projects/${slug}/${CURSOR_DISABLED}`] : [])),
        ...inside(project, '.cursor/cli.json'),
        ...(where ? await editorDatabases(join(appsFolder(where), 'Cursor', 'User'), project) : []),
      ];
    }
    case 'vscode': {
      // One build's settings say nothing of another's list.
      const builds = [...new Set((own.includes(file) ? [file] : own).map((path) => dirname(path)))];
      return [
        ...[...builds, ...inside(project, '.vscode')].flatMap((folder) => inside(folder, 'settings.json')),
        ...(await Promise.all(builds.map((folder) => editorDatabases(folder, project)))).flat(),
      ];
    }
    default:
      return [];
  }
}

/** VS Code and Cursor keep the switches of their server lists in one database for the user and one for each project. */
async function editorDatabases(userFolder: string, project: string | undefined): Promise<string[]> {
  const folders = [join(userFolder, 'globalStorage')];
  for (const folder of project ? await filesIn(join(userFolder, 'workspaceStorage')) : []) {
    const isForProject = await readFile(join(folder, 'workspace.json'), 'utf8')
      .then(
        (text) =>
          resolve(fileURLToPath(`${asObject(parseJson(text)).folder}`)).toLowerCase() === project?.toLowerCase(),
      )
      .catch(() => false);
    if (isForProject) folders.push(folder);
  }
  return folders.map((folder) => join(folder, 'state.vscdb'));
}

async function readSettings(file: string): Promise<JsonObject> {
  if (file.endsWith('.vscdb')) {
    if ((await stat(file)).size > MAX_DATABASE_BYTES)
      throw new PosternError('import_unreadable', `${file} is larger than 1 GiB`);
    const { readForeignDatabase } = await import('../store/foreign.js');
    const select = 'SELECT key, CAST(value AS TEXT) AS value FROM ItemTable WHERE key IN (?, ?, ?)';
    const rows = await readForeignDatabase(file, async (query) =>
      query<{ key: string; value: string }>(select, ...EDITOR_KEYS),
    );
    return Object.fromEntries(rows.map(({ key, value }) => [key, parseJson(value)]));
  }
  const text = await readSmallFile(file);
  const key = [GEMINI_ENABLEMENT, CURSOR_DISABLED].find((name) => file.endsWith(name));
  const whole = key && text.trim() ? `{"${key}": ${text}\n}` : text;
  return parseDocument(whole, file, file.endsWith('.toml') ? 'toml' : 'json').data;
}

async function filesIn(folder: string): Promise<string[]> {
  return (await readdir(folder).catch(() => [])).sort().map((name) => join(folder, name));
}
