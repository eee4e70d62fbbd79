import { PosternError } from '../../lib/errors.js';
import type { Job } from './job.js';

/** A background command. */
export interface Session {
  readonly id: string;
  readonly conversationId: string;
  readonly job: Job;
  /** Whether its end is still to be reported. */
  notify: boolean;
  /** How much of the output the model has had. */
  seen: number;
  /** Input since the last line break, which the next input continues. */
  typed: string;
}

export interface Sessions {
  /** Throws where no more may start. */
  requireRoom(): void;
  add(session: Session): void;
  /** One conversation never reaches another's. */
  of(conversationId: string): Session[];
  close(): Promise<void>;
}

const MAX_RUNNING = 32;
const MAX_KEPT = 64;

export function createSessions(): Sessions {
  const sessions: Session[] = [];
  return {
    requireRoom() {
      if (sessions.filter(({ job }) => job.exitCode() === undefined).length < MAX_RUNNING) return;
      throw new PosternError('too_many', `${MAX_RUNNING} background commands are running. Kill one with process.`);
    },
    add(session) {
      const oldestEnded = sessions.findIndex(({ job }) => job.exitCode() !== undefined);
      if (sessions.length >= MAX_KEPT && oldestEnded >= 0) sessions.splice(oldestEnded, 1);
      sessions.push(session);
    },
    of: (conversationId) => sessions.filter((session) => session.conversationId === conversationId),
    async close() {
      await Promise.all(sessions.splice(0).map(({ job }) => job.stop()));
    },
  };
}
