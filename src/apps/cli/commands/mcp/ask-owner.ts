import { isChild } from '../../../../approval/owner.js';
import type { Invocation } from '../../command.js';

/** With no terminal, or in a process that postern started, the answer is no. */
export async function askOwner(invocation: Invocation, question: string): Promise<boolean> {
  if (!invocation.interactive || isChild(invocation.env)) return false;
  const { confirm } = await import('../../ask/confirm.js');
  return confirm(invocation, question);
}
