import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import type { ServerSettings } from '../config/settings.js';
import { sha256 } from '../lib/ids.js';
import { onOneLine, readEntry, refusalOf } from '../servers/entry.js';
import { startingIn, withWorkspace } from '../servers/folder.js';
import type { Trusted } from '../store/trusted.js';
import { parseDocument, readSmallFile } from './document.js';
import { readRelated } from './related.js';
import { interpretSource } from './source.js';

const MAX_BYTES = 1024 * 1024;

export interface ProjectServers {
  readonly file: string;
  /** Of the path and the exact content, so that a yes holds for neither another project nor a later version. */
  readonly digest: string;
  readonly trusted: boolean;
  readonly servers: ServerSettings[];
  /** One line for each entry that is left out, with the reason. */
  readonly refused: string[];
}

/**
 * The servers in a project's own `.mcp.json`, or undefined where it has none. They are read as Claude Code's, whatever
 * the file looks like, so that it cannot set its own `trust` or `tools.allow`.
 */
export async function projectServers(options: {
  project: string;
  trusted: Pick<Trusted, 'has'>;
}): Promise<ProjectServers | undefined> {
  const { project } = options;
  const file = join(project, '.mcp.json');
  if (!existsSync(file)) return undefined;
  const text = await readSmallFile(file, MAX_BYTES);
  const digest = sha256(`${file}\0${text}`);
  const servers: ServerSettings[] = [];
  const refused: string[] = [];
  const related = await readRelated('claude-code', file, project);
  const source = interpretSource(parseDocument(text, file, 'json'), file, { client: 'claude-code', related });
  for (const found of source.servers) {
    const entry = startingIn(withWorkspace(found.entry, project), project);
    const { server } = readEntry(found.name, entry);
    const why =
      refusalOf(server, entry, { env: {}, userHome: homedir(), workspace: project }) ??
      server.problem ??
      related.find(({ problem }) => problem)?.problem;
    if (why) refused.push(onOneLine(`${found.name} is left out: ${why}`));
    else servers.push({ ...server, project });
  }
  return { file, digest, trusted: await options.trusted.has(digest), servers, refused };
}
