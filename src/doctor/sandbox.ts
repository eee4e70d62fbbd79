import type { Host } from '../host.js';
import { timeLimit } from '../lib/deadline.js';
import { errorMessage } from '../lib/errors.js';
import { counted } from '../lib/text.js';
import { proxyOpener } from '../net/index.js';
import { openBackend } from '../sandbox/backends/index.js';
import { chooseBackend } from '../sandbox/choice.js';
import { isNative, type Reach } from '../sandbox/native/types.js';
import { probeSandbox, type SandboxSupport } from '../sandbox/probe.js';
import { runProgram } from '../sandbox/run.js';
import { describeReach, type ReachHost, reachOf, whyNoSandbox } from '../servers/sandbox.js';
import { about, type Check, type CheckOptions } from './check.js';

const PROBE_LIMIT_MS = 10_000;
const OPEN_LIMIT_MS = 120_000;
const NOTHING = { command: 'sh', args: ['-c', ':'], env: {}, cwd: '/' };

export async function checkSandbox(host: ReachHost, options: CheckOptions): Promise<Check[]> {
  const { approvals } = host.config.settings;
  const checks = [await checkBackend(host, options), ...(await checkSupport(host, options.signal))];
  if (approvals.mode !== 'off') return checks;
  const unguarded = about('sandbox', 'approvals.mode');
  return [...checks, unguarded.warning('off: risky commands run without a yes', 'Set approvals.mode to manual.')];
}

async function checkBackend(
  host: Pick<Host, 'config' | 'executor' | 'home' | 'knownPaths' | 'workspace'>,
  { offline, signal }: CheckOptions,
): Promise<Check> {
  const { config, executor, knownPaths, workspace } = host;
  const probe = (): Promise<SandboxSupport> => probeSandbox({ ...host, env: config.env }, { signal, fresh: true });
  const { name, lack } = await chooseBackend(config.settings, probe);
  const terminal = { ...config.settings.terminal, backend: name };
  const verdicts = about('sandbox', `terminal.backend ${config.settings.terminal.backend}`);
  if (lack) return verdicts.warning(`commands run unconfined, so all but read-only ones ask. ${lack.reason}`, lack.fix);
  if (terminal.backend === 'local') return verdicts.ok('commands run on this machine, unconfined');
  if (offline) return verdicts.ok('was not opened');
  const limit = timeLimit(OPEN_LIMIT_MS);
  try {
    const around = {
      local: executor,
      env: config.env,
      knownPaths,
      workspace,
      openProxy: proxyOpener(config.env),
      signal: AbortSignal.any([signal, limit]),
    };
    const backend = await openBackend(terminal, around);
    await runProgram(backend, NOTHING, { timeoutMs: PROBE_LIMIT_MS, signal }).finally(backend.close);
    const reach = isNative(backend) ? describeCommands(backend.reach()) : '';
    return verdicts.ok(`runs a command, ${backend.confined ? 'confined' : 'unconfined'}${reach}`);
  } catch (error) {
    signal.throwIfAborted();
    return verdicts.error(
      limit.aborted ? `did not open in ${OPEN_LIMIT_MS / 1000} s` : errorMessage(error),
      `Correct the terminal section of ${host.home.configFile}. Until then, the terminal and file tools refuse to run.`,
    );
  }
}

function describeCommands({ write, hosts }: Reach): string {
  const network =
    hosts === 'all'
      ? 'has the whole network'
      : `asks before any host${hosts.length > 0 ? ` but ${hosts.join(', ')}` : ''}`;
  return `: it writes ${[...write, 'its own /tmp and caches'].join(', ')}, sees none of your logins, and ${network}`;
}

async function checkSupport(host: ReachHost, signal: AbortSignal): Promise<Check[]> {
  const verdicts = about('sandbox', 'native sandbox');
  const lack = await whyNoSandbox(host, { signal, fresh: true });
  const servers = host.config.settings.servers.flatMap((server) => {
    const reach = server.enabled && reachOf(host, server, lack);
    return reach ? [{ name: server.name, reach }] : [];
  });
  const named = (kind: string): string[] =>
    servers.filter(({ reach }) => reach.sandbox === kind).map(({ name }) => name);
  if (lack === undefined) {
    const confined = counted(servers.length - named('none').length, 'server');
    const each = servers.map(({ name, reach }) => about('sandbox', `reach of ${name}`).ok(describeReach(reach)));
    return [verdicts.ok(`works on this machine, and confines ${confined}`), ...each];
  }
  if (named('strict').length > 0) {
    return [verdicts.error(lack, `Until it works, these servers do not start: ${named('strict').join(', ')}.`)];
  }
  if (servers.length === 0) return [verdicts.ok(`is not in use, and would not work: ${lack}`)];
  return [
    verdicts.warning(lack, `Until it works, these servers run with all of your rights: ${named('none').join(', ')}.`),
  ];
}
