import { expandKnown, unsetVariables } from '../config/expand.js';
import type { ServerSettings } from '../config/settings.js';
import type { Host } from '../host.js';
import { errorCode, errorMessage } from '../lib/errors.js';
import { shellWord } from '../lib/quoting.js';
import { counted } from '../lib/text.js';
import { reviewCommand } from '../mcp/tools/pins.js';
import type { Inspection } from '../mcp/types.js';
import { findProgram } from '../sandbox/programs.js';
import { loginReports } from '../servers/login.js';
import { about, type Check, type CheckOptions, type Verdicts } from './check.js';

const WHERE_FROM: Readonly<Record<string, string>> = {
  npx: 'It comes with Node.js: https://nodejs.org',
  uvx: 'It comes with uv: https://docs.astral.sh/uv/',
  uv: 'See https://docs.astral.sh/uv/',
  docker: 'See https://docs.docker.com/get-docker/',
};

export async function checkServers(host: Host, options: CheckOptions): Promise<Check[]> {
  const { servers } = host.config.settings;
  if (servers.length === 0) return [about('servers', 'servers').ok('none yet; postern mcp shows the catalog')];
  return (await Promise.all(servers.map((server) => checkServer(host, server, options)))).flat();
}

export async function checkLogins(host: Host): Promise<Check[]> {
  const enabled = host.config.settings.servers.filter((server) => server.enabled).map(({ name }) => name);
  const reports = (await loginReports(host)).filter(({ server }) => enabled.includes(server));
  if (reports.length === 0) return [about('logins', 'logins').ok('no enabled server uses one')];
  return reports.map(({ server, reason }) => {
    const verdicts = about('logins', server);
    return reason ? verdicts.error(reason, loginFix(server)) : verdicts.ok('logged in');
  });
}

async function checkServer(
  host: Pick<Host, 'expandScope' | 'home' | 'servers' | 'storeSecrets' | 'workspace'>,
  server: ServerSettings,
  { offline, signal }: CheckOptions,
): Promise<Check[]> {
  const { name, enabled } = server;
  const verdicts = about('servers', name);
  if (!enabled) return [verdicts.ok('disabled, so not started')];
  const obstacle = obstacleTo(host, server, verdicts);
  if (obstacle) return [obstacle];
  if (offline) return [verdicts.ok('its entry is sound; it was not started'), ...risksOf(server, verdicts)];
  try {
    return [...judgeOffer(await host.servers.examine(name, signal), verdicts), ...risksOf(server, verdicts)];
  } catch (error) {
    signal.throwIfAborted();
    const word = shellWord(name);
    const fix =
      errorCode(error) === 'needs_login'
        ? loginFix(name)
        : `Read its log (postern mcp logs ${word}) and correct its entry, or run: postern mcp disable ${word}`;
    return [verdicts.error(errorMessage(error).replace(`${name}: `, ''), fix), ...risksOf(server, verdicts)];
  }
}

/** What can be told without starting it. */
function obstacleTo(
  host: Pick<Host, 'expandScope' | 'home' | 'storeSecrets' | 'workspace'>,
  { problem, endpoint }: ServerSettings,
  verdicts: Verdicts,
): Check | undefined {
  if (problem) return verdicts.error(problem, 'Correct that line.');
  const scope = host.expandScope();
  const unset = unsetVariables(endpoint, scope);
  const withheld = unset.filter(host.storeSecrets.isVariable).join(', ');
  if (withheld)
    return verdicts.error(`it refers to ${withheld}, which only the store may use`, 'Give it a login of its own.');
  if (unset.length > 0) {
    return verdicts.error(
      `it has no value for ${unset.join(', ')}`,
      `Set ${unset.join(' and ')} in ${host.home.envFile}`,
    );
  }
  if (endpoint.transport !== 'stdio' || endpoint.cwd || endpoint.env.PATH) return undefined;
  const command = expandKnown(endpoint.command, scope);
  if (command.includes('${') || findProgram(command, scope.env, host.workspace)) return undefined;
  const fix = `Install ${command}, or give its whole path as the command. ${WHERE_FROM[command] ?? ''}`;
  return verdicts.error(`the program ${command} was not found`, fix.trim());
}

function judgeOffer({ settings, tools, malformed, instructions }: Inspection, verdicts: Verdicts): Check[] {
  const word = shellWord(settings.name);
  const offered = tools.filter((tool) => tool.offered).length;
  const reviewStates = [instructions, ...tools.filter((tool) => !tool.filtered)].map(({ reviewState }) => reviewState);
  const unreviewed = reviewStates.filter(({ change, flagged, withheld }) => change || flagged || withheld).length;
  const checks = [verdicts.ok(`connects, and offers ${offered} of ${counted(tools.length, 'tool')}`)];
  if (unreviewed > 0) {
    const what = `${counted(unreviewed, 'definition')} changed or flagged`;
    checks.push(verdicts.warning(what, `Run: ${reviewCommand(settings.name)}`));
  }
  if (malformed.length > 0) {
    const fix = `Update the server, or tell its maker what postern mcp test ${word} shows.`;
    checks.push(verdicts.warning(`${counted(malformed.length, 'tool')} malformed and left out`, fix));
  }
  return checks;
}

function risksOf({ endpoint }: ServerSettings, verdicts: Verdicts): Check[] {
  if (endpoint.transport === 'stdio' || endpoint.tls.verify !== false) return [];
  return [verdicts.warning('its certificate is not checked', 'Set ssl_verify to the path of its CA file.')];
}

function loginFix(server: string): string {
  return `Run: postern mcp login ${shellWord(server)}`;
}
