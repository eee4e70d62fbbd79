import type { CatalogEntry } from '../../../../catalog/entries.js';
import { describePlan, type InstallPlan, install, planInstall } from '../../../../catalog/install.js';
import { findEntry } from '../../../../catalog/search.js';
import type { Host } from '../../../../host.js';
import { PosternError } from '../../../../lib/errors.js';
import { confirm } from '../../ask/confirm.js';
import { askValue } from '../../ask/menus.js';
import type { Invocation } from '../../command.js';
import { table } from '../../format.js';
import { readVariables } from './pairs.js';
import { reportSaved, tryOut, unattendedIf } from './trial.js';

type InstallFlags = { name?: string; env?: string[]; connect: boolean; force?: boolean; yes?: boolean };

export async function installCommand(invocation: Invocation, name: string, flags: InstallFlags): Promise<void> {
  invocation.requireOwner('install a server');
  const host = await invocation.openHost();
  const entry = await findEntry(host, name, invocation.signal);
  await installEntry(unattendedIf(flags.yes, invocation), host, entry, flags);
}

export async function installEntry(
  invocation: Invocation,
  host: Host,
  entry: CatalogEntry,
  flags: InstallFlags,
): Promise<void> {
  const { interactive, signal, tell } = invocation;
  const answers = readVariables(flags.env);
  const plan = await planInstall(host, entry, flags.name);
  const { name, manifest } = plan;
  tell(table(describePlan(host, plan)));
  await requireYes(invocation, plan, flags);
  if (interactive) await askForValues(plan, answers, signal);

  // Such a server can only say that it wants a login, and nobody is here to give one.
  const awaitsLogin = !interactive && plan.action !== 'refresh' && plan.entry.auth === 'oauth';
  const options = { connect: flags.connect && !awaitsLogin, keepFailing: manifest.provider !== undefined };
  await install(host, plan, {
    answers,
    signal,
    onStep: (step) => tell(`$ ${step}`),
    settle: (candidate) => tryOut(invocation, host, candidate, options),
  });
  reportSaved(invocation, host, name, plan.action === 'refresh' ? 'Refreshed' : 'Installed');
  for (const [variable, value] of Object.entries(answers)) {
    const exported = invocation.env[variable];
    if (!value || !exported || exported === value.trim() || !plan.variables.some((v) => v.name === variable)) continue;
    tell(`warning: your shell sets ${variable} too, and that wins over .env. Unset it there.`);
  }
  const { provider, postInstall } = manifest;
  if (provider) invocation.print(`It uses your ${provider} account. If need be, run: postern auth add ${provider}`);
  if (postInstall) tell(postInstall);
}

async function requireYes(invocation: Invocation, plan: InstallPlan, flags: InstallFlags): Promise<void> {
  const { name, action } = plan;
  if (invocation.interactive) {
    const question = {
      install: `Install ${name}?`,
      refresh: `Refresh ${name}?`,
      replace: `Install this in place of the ${name} that you have?`,
    }[action];
    if (!(await confirm(invocation, question))) throw new PosternError('cancelled', 'Nothing was installed.');
  } else if (action === 'replace' && !flags.force) {
    throw new PosternError('server_exists', `You have another server named ${name}. Add --name NAME, or --force.`);
  } else if (!flags.yes) {
    throw new PosternError(
      'not_confirmed',
      'Nothing was installed: there is no terminal to ask at. To agree, add --yes.',
    );
  }
}

async function askForValues(plan: InstallPlan, answers: Record<string, string>, signal: AbortSignal): Promise<void> {
  for (const { name, alias = name, prompt, secret, required, isSet, default: fallback } of plan.variables) {
    if (name in answers || alias in answers) continue;
    const onEnter = (isSet && `keeps ${name}`) || (fallback && `gives ${fallback}`) || (!required && 'skips it');
    const question = onEnter ? `${prompt} (Enter ${onEnter})` : prompt;
    answers[name] = await askValue(question, { secret, required: !onEnter }, signal);
  }
}
