// Frees the servers that a conversation has to itself, where nobody will say that it has ended.
import type { Host } from './types.js';

export const IDLE_LIMIT_MS = 30 * 60_000;

/** Runs a turn. Its conversation's servers are stopped once `idleMs` have passed with no other. */
export type KeepServers = <T>(conversationId: string, turn: () => Promise<T>, idleMs?: number) => Promise<T>;

export function releaseWhenIdle({ servers, clock }: Pick<Host, 'servers' | 'clock'>): KeepServers {
  const inUse = new Map<string, { turns: number; callOff?: () => void }>();
  const release = (id: string): Promise<void> => {
    inUse.delete(id);
    return servers.endConversation(id).catch(() => {});
  };
  return async (id, turn, idleMs = IDLE_LIMIT_MS) => {
    const use = inUse.get(id) ?? { turns: 0 };
    inUse.set(id, use);
    use.callOff?.();
    use.turns++;
    try {
      return await turn();
    } finally {
      use.turns--;
      if (use.turns === 0 && idleMs === 0) await release(id);
      else if (use.turns === 0) use.callOff = clock.after(idleMs, () => void release(id), { background: true });
    }
  };
}
