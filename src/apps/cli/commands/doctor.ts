import { type Check, diagnose } from '../../../doctor/index.js';
import type { Host } from '../../../host.js';
import { findHome } from '../../../lib/home.js';
import { counted } from '../../../lib/text.js';
import type { Invocation } from '../command.js';

const MARKS = { ok: '✓', warning: '!', error: '✗' } as const;

/** Exits with 1 on an error, and with 0 on warnings alone. */
export async function doctor(invocation: Invocation, flags: { offline?: boolean; json?: boolean }): Promise<number> {
  const { env, configFile, signal, interactive } = invocation;
  // The usual warnings come back as findings.
  const openHost = (): Promise<Host> => invocation.openHost({ notify: () => {} });
  if (interactive && !flags.offline) invocation.tell('Asking the model and each server...');
  const checks = await diagnose(findHome(env, configFile), openHost, { offline: flags.offline === true, signal });
  const count = (status: Check['status']): number => checks.filter((check) => check.status === status).length;
  const ok = count('error') === 0;
  if (flags.json) invocation.printJson({ ok, checks });
  else {
    for (const [at, check] of checks.entries()) {
      if (check.area !== checks[at - 1]?.area) invocation.print(check.area);
      invocation.print(describe(check));
    }
    invocation.print(`\n${counted(count('error'), 'error')}, ${counted(count('warning'), 'warning')}.`);
  }
  return ok ? 0 : 1;
}

function describe({ area, subject, status, message, fix }: Check): string {
  const lead = subject === area || message.startsWith(subject) ? '' : `${subject}: `;
  return [`  ${MARKS[status]} ${lead}${message}`, ...(fix ? [`Fix: ${fix}`] : [])]
    .join('\n')
    .replaceAll('\n', '\n    ');
}
