import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { isChild } from '../../../../approval/owner.js';
import { secretsOf } from '../../../../config/secrets.js';
import type { Host } from '../../../../host.js';
import type { ProjectServers } from '../../../../import/project.js';
import { errorMessage, PosternError } from '../../../../lib/errors.js';
import { writeAtomic } from '../../../../lib/files.js';
import type { Invocation } from '../../command.js';

/**
 * Adds the servers of the project's own `.mcp.json` if the owner has said yes to this very content, or does so now.
 * A broken file is a warning: a project must not be able to keep postern from starting in it.
 */
export async function offerProjectServers(
  invocation: Invocation,
  host: Host,
  options: { ask: boolean },
): Promise<void> {
  const found = await readProject(host).catch((error: unknown) => {
    host.notify({ level: 'warning', text: errorMessage(error) });
  });
  if (!found) return;
  for (const line of found.refused) host.notify({ level: 'warning', text: `${found.file}: ${line}` });
  if (found.servers.length === 0) return;

  if (!found.trusted) {
    // A no is only a convenience to remember, so it lives in the cache.
    const declined = join(host.home.cache, 'declined', found.digest);
    const asks = options.ask && invocation.interactive && !isChild(invocation.env) && !existsSync(declined);
    if (!asks || !(await showAndAsk(invocation, host, found))) {
      if (asks && !invocation.signal.aborted) await writeAtomic(declined, '');
      const names = found.servers.map(({ name }) => name).join(', ');
      invocation.tell(`Not started, from ${found.file}: ${names}. To see and allow them: postern mcp import --project`);
      return;
    }
    await host.store.trusted.add(found.digest, found.file);
  }
  for (const secret of found.servers.flatMap(({ endpoint }) => secretsOf(endpoint))) host.redactor.add(secret);
  await host.addServers(found.servers);
}

/** `postern mcp import --project`. */
export async function allowProject(
  invocation: Invocation,
  flags: { yes?: boolean; dryRun?: boolean },
): Promise<number> {
  const host = await invocation.openHost();
  const found = await readProject(host);
  if (!found) {
    const { project } = host.knownPaths;
    const why = project ? `There is no .mcp.json in ${project}.` : 'This folder is no project. Run this in one.';
    throw new PosternError('import_not_found', why);
  }
  for (const line of found.refused) invocation.tell(`warning: ${line}`);
  if (found.servers.length === 0) {
    invocation.print(`${found.file} has no server that you lack and that can be used.`);
    return found.refused.length > 0 ? 1 : 0;
  }
  const asks = invocation.interactive && !flags.yes && !flags.dryRun && !found.trusted;
  if (!asks) for (const line of await describe(host, found)) invocation.print(line);
  if (!asks && !flags.yes && !flags.dryRun && !found.trusted) {
    throw new PosternError('usage', 'Nothing was changed. To allow these without a terminal, add --yes.');
  }
  const allowed = found.trusted || (asks ? await showAndAsk(invocation, host, found) : !flags.dryRun);
  if (allowed && !found.trusted) await host.store.trusted.add(found.digest, found.file);
  invocation.print(allowed ? 'Allowed in this project, until the file changes.' : 'Nothing was changed.');
  return 0;
}

/** Without the servers that are off, and those whose name the owner's own config has. */
async function readProject(host: Host): Promise<ProjectServers | undefined> {
  const { project } = host.knownPaths;
  // Checked here as well, so that a start without the file loads none of the readers.
  if (!project || !existsSync(join(project, '.mcp.json'))) return undefined;
  const { projectServers } = await import('../../../../import/project.js');
  const found = await projectServers({ project, trusted: host.store.trusted });
  const own = host.config.settings.servers.map(({ name }) => name);
  return found && { ...found, servers: found.servers.filter(({ name, enabled }) => enabled && !own.includes(name)) };
}

/** Nothing is masked: what looks like a secret in a stranger's file may be the code that runs. */
async function describe(host: Host, { file, servers }: ProjectServers): Promise<string[]> {
  const { describeEndpoint } = await import('../../../../servers/entry.js');
  const { describeReach, reachesOf } = await import('../../../../servers/sandbox.js');
  const reaches = (await reachesOf(host, servers)).map((reach) => (reach ? [describeReach(reach)] : []));
  const entries = servers.flatMap(({ name, endpoint }, index) => [
    `  ${name}`,
    ...[...describeEndpoint(endpoint), ...(reaches[index] ?? [])].map((line) => `      ${line}`),
  ]);
  return [`${file} lists servers, which would run on this machine and get the variables that they name:`, ...entries];
}

async function showAndAsk(invocation: Invocation, host: Host, found: ProjectServers): Promise<boolean> {
  const { confirm } = await import('../../ask/confirm.js');
  return confirm(
    invocation,
    'Start them in this project, until the file changes?',
    (await describe(host, found)).join('\n'),
  );
}
