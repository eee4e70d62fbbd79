import { isChild } from '../../../../approval/owner.js';
import type { Host } from '../../../../host.js';
import { errorMessage } from '../../../../lib/errors.js';
import type { Invocation } from '../../command.js';
import { loginHere } from './login.js';

/**
 * Asks whether to log in to a server that needs it, and says whether that was done. The caller then connects again.
 * It reads stdin, so nothing else may meanwhile. Without a terminal it does nothing.
 */
export async function offerLogin(invocation: Invocation, host: Host, server: string): Promise<boolean> {
  if (!invocation.interactive || isChild(invocation.env)) return false;
  const { confirm } = await import('../../ask/confirm.js');
  if (!(await confirm(invocation, `${server} needs a login. Log in now?`))) return false;
  try {
    return await loginHere(invocation, host, server, { browser: true, ctrlCSkips: true });
  } catch (error) {
    invocation.signal.throwIfAborted();
    invocation.tell(host.redactor.redact(errorMessage(error)));
    return false;
  }
}
