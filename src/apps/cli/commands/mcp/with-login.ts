import type { Host } from '../../../../host.js';
import { errorCode } from '../../../../lib/errors.js';
import type { Invocation } from '../../command.js';

/** Where a server wants a login and the owner is at a terminal, offers that and then tries once more. */
export async function withLogin<T>(
  invocation: Invocation,
  host: Host,
  server: string,
  reach: () => Promise<T>,
): Promise<T> {
  try {
    return await reach();
  } catch (error) {
    if (errorCode(error) !== 'needs_login' || !invocation.interactive) throw error;
    const { offerLogin } = await import('../auth/login.js');
    if (!(await offerLogin(invocation, host, server))) throw error;
    return reach();
  }
}
