import { editConfig } from '../config/edit.js';
import { editEnvFile } from '../config/env-file.js';
import { type ExpandScope, unsetVariables } from '../config/expand.js';
import { serverIdentity } from '../config/identity.js';
import { moveSecrets } from '../config/secrets.js';
import type { ServerSettings } from '../config/settings.js';
import { PosternError } from '../lib/errors.js';
import type { Home } from '../lib/home.js';
import { canonicalJson, type JsonObject } from '../lib/json.js';
import { describeEndpoint, readEntry, refusalOf } from '../servers/entry.js';
import type { Source, SourceServer } from './source.js';

/**
 * `present`: the config has this server already. `conflict`: it has another of that name.
 * `skipped`: the entry names nothing that postern can connect to. `refused`: it is not safe to save.
 */
export type Outcome = 'new' | 'present' | 'conflict' | 'skipped' | 'refused';

export interface PlannedServer {
  readonly name: string;
  readonly file: string;
  readonly outcome: Outcome;
  readonly transport: 'stdio' | 'http' | 'sse';
  readonly enabled: boolean;
  /** Its command or address, then its variables or headers, without secrets. */
  readonly shown: readonly string[];
  readonly notes: readonly string[];
  readonly entry: JsonObject;
  /** For `.env`. */
  readonly variables: Readonly<Record<string, string>>;
}

/** Decides about each server in turn, and changes nothing. Of two with one name, the earlier counts. */
export function planServers(
  sources: readonly Source[],
  configured: readonly ServerSettings[],
  scope: ExpandScope,
): PlannedServer[] {
  const taken = new Map(configured.map((server) => [server.name, server]));
  const env = { ...scope.env };
  return sources.flatMap(({ file, servers }) =>
    servers.map((found) => {
      const { planned, server } = planServer(found, taken.get(found.name), { ...scope, env });
      Object.assign(env, planned.variables);
      if (planned.outcome === 'new') taken.set(server.name, server);
      return { ...planned, file };
    }),
  );
}

function planServer(
  found: SourceServer,
  namesake: ServerSettings | undefined,
  before: ExpandScope,
): { planned: Omit<PlannedServer, 'file'>; server: ServerSettings } {
  const { name } = found;
  const { entry, secrets } = moveSecrets(name, found.entry, before.env);
  const scope = { ...before, env: { ...before.env, ...secrets } };
  const { server, warnings } = readEntry(name, entry);
  const { endpoint, enabled, problem } = server;
  const decide = (outcome: Outcome, ...notes: string[]): ReturnType<typeof planServer> => {
    const shown = entry.command || entry.url ? describeEndpoint(endpoint) : [];
    const variables = outcome === 'new' || outcome === 'conflict' ? secrets : {};
    return {
      server,
      planned: { name, outcome, transport: endpoint.transport, enabled, shown, notes, entry, variables },
    };
  };

  const refusal = refusalOf(server, found.entry, scope);
  if (refusal) return decide('refused', refusal);
  if (!entry.command && !entry.url) return decide('skipped', 'it has no command and no url');
  if (problem?.startsWith('transport')) return decide('skipped', `postern has no transport "${entry.transport}"`);
  if (namesake && serverIdentity(namesake.endpoint, scope) === serverIdentity(endpoint, scope)) {
    const isEqual = canonicalJson({ ...namesake, problem }) === canonicalJson(server);
    return decide(
      'present',
      ...(isEqual
        ? []
        : [
            'its secrets or settings differ here; the earlier ones stay',
            ...found.notes.map((note) => `there, ${note}`),
          ]),
    );
  }
  const [shared] = namesake?.tools.shared ?? [];
  if (shared) return decide('skipped', `the shared config, ${shared.file}, has another server of this name`);
  const moved = Object.keys(secrets);
  const unset = unsetVariables(entry, scope).map((variable) => `\${${variable}}`);
  const notes = [
    ...found.notes,
    ...warnings,
    problem && `it cannot start until you fix it: ${problem}`,
    (server.trust === 'full' || server.tools.allow.length > 0) && 'it is set to run tools without asking',
    moved.length > 0 && `secrets go to .env as ${moved.join(', ')}`,
    unset.length > 0 && `not set: ${unset.join(', ')}. It can start once .env has a value for each`,
  ];
  return decide(namesake ? 'conflict' : 'new', ...notes.filter((note) => typeof note === 'string'));
}

/** Saves new servers, and those in conflict over their namesakes. Secrets go first, so no entry ever lacks its own. */
export async function saveServers(home: Home, servers: readonly PlannedServer[]): Promise<void> {
  await editEnvFile(home, Object.assign({}, ...servers.map(({ variables }) => variables)));
  await editConfig(home.configFile, (draft) => {
    for (const { name, outcome, entry } of servers) {
      const existing = draft.get(['mcp_servers', name]);
      if (outcome === 'new' && existing !== undefined && canonicalJson(existing) !== canonicalJson(entry)) {
        throw new PosternError('config_changed', `A server named ${name} was added meanwhile. Run the import again.`);
      }
      draft.set(['mcp_servers', name], entry);
    }
  });
}
