import { isChild } from '../../../../approval/owner.js';
import { loadConfig } from '../../../../config/load.js';
import { findClientConfigs, planImport } from '../../../../import/index.js';
import { findHome } from '../../../../lib/home.js';
import { findKnownPaths } from '../../../../types/known-paths.js';
import type { Invocation } from '../../command.js';
import { agreeAndSave, summary } from './import.js';
import { planLines } from './report.js';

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
