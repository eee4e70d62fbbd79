import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { errorMessage } from '../lib/errors.js';
import { CLIENTS, type Client, PROJECT_FILES, userFiles, type Whereabouts } from './clients.js';
import { readSource, type Source } from './source.js';

export interface Found {
  /** The owner's own files that list a server. */
  readonly sources: Source[];
  /** The project's files that do. Their authors may be strangers. */
  readonly inProject: Source[];
  /** What is wrong with each file that could not be read. */
  readonly problems: string[];
}

/** Looks in the usual places of every client, or of one. */
export async function findClientConfigs(where: Whereabouts, only?: Client): Promise<Found> {
  const found: Found = { sources: [], inProject: [], problems: [] };
  const { project } = where;
  const collect = async (client: Client, files: readonly string[], into: Source[]): Promise<void> => {
    for (const file of files.filter((path) => existsSync(path))) {
      try {
        const source = await readSource(file, {
          client,
          where,
          folders: project ? [project, where.userHome] : [where.userHome],
        });
        // Hermes has more to bring than servers.
        if (source.servers.length > 0 || source.notes.length > 0 || only === 'hermes') into.push(source);
      } catch (error) {
        found.problems.push(errorMessage(error));
      }
    }
  };
  for (const client of only ? [only] : CLIENTS) {
    await collect(client, userFiles(client, where), found.sources);
    const own = project ? (PROJECT_FILES[client] ?? []).map((name) => join(project, name)) : [];
    await collect(client, own, found.inProject);
  }
  return found;
}
