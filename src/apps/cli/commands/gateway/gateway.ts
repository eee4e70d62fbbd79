import { resolve } from 'node:path';
import { parseEnvFile } from '../../../../config/dotenv.js';
import { isSecretName } from '../../../../config/secrets.js';
import type { Host } from '../../../../host.js';
import { readTextIfPresent, writeAtomic } from '../../../../lib/files.js';
import { counted, oneLine, visible } from '../../../../lib/text.js';
import { describeService } from '../../../gateway/service.js';
import { reportOnGateway, stopGateways } from '../../../gateway/status.js';
import type { Invocation } from '../../command.js';
import { localTime, noticeText, table } from '../../format.js';

export async function serve(invocation: Invocation, flags: { agent: boolean }): Promise<void> {
  invocation.requireOwner('run a gateway');
  const notify: Host['notify'] = (notice) => invocation.tell(`${localTime(Date.now())} ${noticeText(notice)}`);
  const [host, { runGateway }] = await Promise.all([
    invocation.openHost({ notify }),
    import('../../../gateway/index.js'),
  ]);
  host.notify({ level: 'info', text: `The gateway is running in ${host.workspace}, as process ${process.pid}.` });
  await runGateway(host, invocation.signal, flags);
  host.notify({ level: 'info', text: 'The gateway has stopped.' });
}

export async function status(invocation: Invocation, flags: { json?: boolean }): Promise<void> {
  const host = await invocation.openHost();
  const report = await reportOnGateway(host);
  if (flags.json) return invocation.printJson(report);
  const { processes, platforms, inbox, outbox } = report;
  if (!report.running) invocation.print('The gateway is not running. Start it with: postern gateway run');
  for (const { pid, machine, startedAt, serves } of processes) {
    const where = host.store.isShared ? ` on ${oneLine(visible(machine), 80)}` : '';
    const role = processes.length > 1 && serves.length > 0 ? ` It serves ${serves.join(', ')}.` : '';
    invocation.print(`Running as process ${pid}${where}, since ${localTime(Date.parse(startedAt))}.${role}`);
  }
  const rows = platforms.map(({ name, state, account, reason, owners }) =>
    state === 'off' ? [name, state, '', 'no token'] : [name, state, counted(owners, 'owner'), reason ?? account ?? ''],
  );
  invocation.print(table(rows));
  invocation.print(`Inbox: ${inbox} waiting.`);
  invocation.print(
    `Outbox: ${outbox.queued} queued, ${outbox.sent} sent, ${outbox.inDoubt} in doubt, ${outbox.failed} failed.`,
  );
}

export async function stop(invocation: Invocation): Promise<void> {
  invocation.requireOwner('stop the gateway');
  const host = await invocation.openHost();
  const pids = await stopGateways(host, invocation.signal);
  const others = (await reportOnGateway(host)).processes.map(({ machine }) => oneLine(visible(machine), 80));
  if (pids.length > 0) invocation.print(`Stopped the gateway (process ${pids.join(', ')}).`);
  else invocation.print(`The gateway is not running${others.length > 0 ? ' on this machine' : ''}.`);
  if (others.length > 0) invocation.print(`Still running on: ${[...new Set(others)].join(', ')}. Stop it there.`);
}

export async function install(invocation: Invocation, flags: { print?: boolean }): Promise<void> {
  const { home, workspace, storeSecrets } = await invocation.openHost();
  const config = invocation.configFile ? ['--config', home.configFile] : [];
  const service = describeService({
    workspace,
    system: process.platform,
    env: invocation.env,
    userHome: home.userHome,
    posternHome: home.root,
    command: [process.execPath, resolve(process.argv[1] ?? ''), ...config, 'gateway', 'run'],
  });
  if (flags.print) return invocation.print(service.text.trimEnd());
  invocation.requireOwner('install a service');
  await writeAtomic(service.path, service.text, 0o644);
  invocation.print(`Wrote ${service.path}`);
  invocation.tell(`Start it, now and with the machine:\n${service.start.map((line) => `  ${line}`).join('\n')}`);
  invocation.tell(`To undo that: ${service.remove}`);

  const saved = parseEnvFile((await readTextIfPresent(home.envFile)) ?? '').values;
  const isNeeded = (name: string): boolean =>
    /^(TELEGRAM|DISCORD|SLACK|GATEWAY)_/.test(name) ||
    (isSecretName(name) && name.endsWith('_API_KEY')) ||
    storeSecrets.isVariable(name);
  const unsaved = Object.keys(invocation.env).filter((name) => isNeeded(name) && !(name in saved));
  if (unsaved.length > 0)
    invocation.tell(`warning: the service will not see ${unsaved.join(', ')}. Put what it needs in ${home.envFile}.`);
}
