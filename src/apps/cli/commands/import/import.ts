import { statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { isChild } from '../../../../approval/owner.js';
import { loadConfig } from '../../../../config/load.js';
import { CLIENT_NAMES, type Client, parseClient, userFiles } from '../../../../import/clients.js';
import { applyImport, findClientConfigs, type ImportPlan, planImport } from '../../../../import/index.js';
import type { Outcome, PlannedServer } from '../../../../import/plan.js';
import { readSource, type Source } from '../../../../import/source.js';
import { PosternError } from '../../../../lib/errors.js';
import { expandTilde, findHome, type Home } from '../../../../lib/home.js';
import type { JsonObject } from '../../../../lib/json.js';
import { counted } from '../../../../lib/text.js';
import { onOneLine } from '../../../../servers/entry.js';
import { findKnownPaths } from '../../../../types/known-paths.js';
import type { Invocation } from '../../command.js';
import { allowProject } from './project.js';

const LOGINS_WARNING =
  'warning: two programs cannot share a single-use refresh token. Whichever of Hermes and postern renews a copied ' +
  'login first will log the other out. To keep both working, leave out --logins and run: postern mcp login NAME';

export interface ImportFlags {
  readonly from?: string;
  readonly logins?: boolean;
  readonly project?: boolean;
  readonly dryRun?: boolean;
  readonly yes?: boolean;
  readonly json?: boolean;
}

/** Exits 1 where an entry was refused or a file could not be read; the rest is imported all the same. */
export async function importServers(
  invocation: Invocation,
  file: string | undefined,
  flags: ImportFlags,
): Promise<number> {
  const client = flags.from === undefined ? undefined : parseClient(flags.from);
  if (flags.logins && client !== 'hermes') throw new PosternError('usage', '--logins goes with --from hermes.');
  if (flags.project && (file || client || flags.json)) {
    throw new PosternError('usage', '--project takes no file, no --from and no --json.');
  }
  if (!flags.dryRun) invocation.requireOwner('import servers');
  if (flags.project) return allowProject(invocation, flags);

  const home = findHome(invocation.env, invocation.configFile);
  const config = await loadConfig(home, invocation.env);
  const { sources, problems } = await gather(invocation, home, file, client);
  for (const problem of problems) invocation.tell(`warning: ${problem}`);
  const options = { home, config, workspace: invocation.cwd, allOfHermes: client === 'hermes', logins: flags.logins };
  const plan = await planImport(sources, options);

  const say = flags.json ? invocation.tell : invocation.print;
  if (!flags.json || (invocation.interactive && !flags.yes)) for (const line of planLines(plan)) say(line);
  if (flags.logins) invocation.tell(LOGINS_WARNING);
  const saved = flags.dryRun ? undefined : await agreeAndSave(invocation, home, plan, flags.yes === true);
  if (flags.json) invocation.printJson(planJson(plan, saved));
  else say(flags.dryRun ? 'Dry run: nothing was changed.' : summary(home, plan, saved));
  return problems.length > 0 || plan.servers.some(({ outcome }) => outcome === 'refused') ? 1 : 0;
}

async function gather(
  invocation: Invocation,
  home: Home,
  file: string | undefined,
  client: Client | undefined,
): Promise<{ sources: Source[]; problems: string[] }> {
  const { userHome, project } = findKnownPaths(home, invocation.cwd);
  const where = { env: invocation.env, userHome: home.userHome, project };
  if (file !== undefined) {
    const path = resolve(invocation.cwd, expandTilde(file, home.userHome));
    const isHermesHome = client === 'hermes' && statSync(path, { throwIfNoEntry: false })?.isDirectory();
    const folders = [project ?? invocation.cwd, userHome];
    return {
      sources: [await readSource(isHermesHome ? join(path, 'config.yaml') : path, { client, folders, where })],
      problems: [],
    };
  }
  const { sources, inProject, problems } = await findClientConfigs(where, client);
  if (client && sources.length + inProject.length + problems.length === 0) {
    const places = userFiles(client, where).slice(0, 2).join(' or ');
    throw new PosternError(
      'import_not_found',
      `Found no servers of ${CLIENT_NAMES[client]} in ${places}. Name its file: postern mcp import FILE`,
    );
  }
  // A project's lists may be a stranger's, and imported servers run everywhere, so these come only when asked for.
  if (client) return { sources: [...sources, ...inProject], problems };
  for (const source of inProject)
    invocation.tell(`This project lists servers too. For those: postern mcp import ${source.file}`);
  return { sources, problems };
}

/** The servers that were saved, or undefined where nothing was done. */
async function agreeAndSave(
  invocation: Invocation,
  home: Home,
  plan: ImportPlan,
  yes: boolean,
): Promise<PlannedServer[] | undefined> {
  const asks = invocation.interactive && !yes;
  const ask = async (question: string): Promise<boolean> =>
    (await import('../../ask/confirm.js')).confirm(invocation, question);
  const chosen = plan.servers.filter(({ outcome }) => outcome === 'new');
  const hasSteps = plan.steps.some(({ apply }) => apply);
  if ((chosen.length > 0 || hasSteps) && !yes) {
    if (!asks) throw new PosternError('usage', 'Nothing was changed. To import this without a terminal, add --yes.');
    const what = hasSteps ? 'all that is marked +' : counted(chosen.length, 'server');
    if (!(await ask(`Import ${what}?`))) return undefined;
  }
  for (const server of asks ? plan.servers.filter(({ outcome }) => outcome === 'conflict') : []) {
    if (await ask(`Replace ${server.name} with the one from ${server.file}?`)) chosen.push(server);
  }
  invocation.signal.throwIfAborted();
  if (chosen.length === 0 && !hasSteps) return undefined;
  const { offerReach } = await import('../servers/reach.js');
  const offered: PlannedServer[] = [];
  for (const server of chosen) {
    offered.push({
      ...server,
      entry: await offerReach({ ...invocation, interactive: asks }, server.name, server.entry),
    });
  }
  invocation.signal.throwIfAborted();
  await applyImport(home, plan, offered);
  return chosen;
}

function summary(home: Home, plan: ImportPlan, saved: readonly PlannedServer[] | undefined): string {
  if (plan.sources.length === 0) return 'Found no servers of other clients. Name a file: postern mcp import FILE';
  const kept = plan.servers.filter((server) => server.outcome === 'conflict' && !saved?.includes(server));
  const first = saved?.find(({ enabled }) => enabled);
  const brought = [
    saved?.length && counted(saved.length, 'server'),
    plan.steps.some(({ apply }) => apply) && "Hermes' settings and data",
  ];
  return [
    saved
      ? `Imported ${brought.filter(Boolean).join(' and ')} into ${plan.steps.some(({ apply }) => apply) ? home.root : home.configFile}.`
      : 'Nothing was changed.',
    kept.length > 0 &&
      `Not replaced: ${kept.map(({ name }) => name).join(', ')}. To replace one, import at a terminal or run postern mcp remove first.`,
    first && `Nothing was started. Try one: postern mcp test ${first.name}`,
  ]
    .filter(Boolean)
    .join('\n');
}

const LABELS: Readonly<Record<Outcome, string>> = {
  new: '+ NAME',
  present: '= NAME is already there',
  conflict: '! NAME conflicts with a different server of that name',
  skipped: '- NAME is skipped',
  refused: 'x NAME is refused',
};

function planLines({ sources, servers, steps }: ImportPlan): string[] {
  const bySource = sources.flatMap(({ file, client, notes }) => {
    const own = servers.filter((server) => server.file === file);
    return [
      client ? `${file} (${CLIENT_NAMES[client]})` : file,
      ...(own.length > 0 ? own.flatMap(serverLines) : ['  no servers']),
      ...notes.map((note) => `  note: ${note}`),
    ];
  });
  const extras = steps.map(({ text, apply }) => `  ${apply ? '+' : '-'} ${text}`);
  return [...bySource, ...(extras.length > 0 ? ['Also from Hermes', ...extras] : [])].map(onOneLine);
}

function serverLines({ name, outcome, enabled, shown, notes }: PlannedServer): string[] {
  const heading = LABELS[outcome].split('NAME').join(enabled ? name : `${name} (disabled)`);
  const details = [...(outcome === 'present' ? [] : shown), ...notes.map((note) => `note: ${note}`)];
  return [`  ${heading}`, ...details.map((line) => `      ${line}`)];
}

function planJson({ servers, steps }: ImportPlan, saved: readonly PlannedServer[] | undefined): JsonObject {
  return {
    servers: servers.map((server) => {
      const { name, file, transport, enabled, outcome, entry, notes } = server;
      return {
        name,
        file,
        transport,
        enabled,
        outcome,
        saved: saved?.includes(server) === true,
        entry,
        notes: [...notes],
      };
    }),
    other: steps.map(({ text, apply }) => ({ text, saved: saved !== undefined && apply !== undefined })),
  };
}

/** For the first run: shows the servers of the clients that it finds, and asks. True if the config has changed. */
export async function offerImport(invocation: Invocation): Promise<boolean> {
  const { env, cwd, tell } = invocation;
  if (!invocation.interactive || isChild(env)) return false;
  const home = findHome(env, invocation.configFile);
  const { sources } = await findClientConfigs({
    env,
    userHome: home.userHome,
    project: findKnownPaths(home, cwd).project,
  });
  const plan = await planImport(sources, { home, config: await loadConfig(home, env), workspace: cwd });
  if (!plan.servers.some(({ outcome }) => outcome === 'new')) return false;

  tell('You have MCP servers in other clients:');
  for (const line of planLines(plan)) tell(line);
  const saved = await agreeAndSave(invocation, home, plan, false);
  tell(saved ? summary(home, plan, saved) : 'You can do this later: postern mcp import');
  if (sources.some(({ client }) => client === 'hermes')) {
    tell("For Hermes' model, approvals, keys and skills too: postern mcp import --from hermes");
  }
  return saved !== undefined;
}
