import { timeLimit } from '../lib/deadline.js';
import { errorMessage } from '../lib/errors.js';
import type { RunEnding, RunReport } from '../store/job-runs.js';
import type { Job } from '../store/jobs.js';
import { type SendRequest, targetOf } from '../types/sending.js';
import type { JobKit } from './types.js';

type Sent = RunReport['deliveries'][number];

const LAST_WORD_MS = 2_000;

const NOT_SENT: Readonly<Record<Exclude<Sent['status'], 'sent'>, string>> = {
  queued: 'is delayed, and still in the outbox',
  in_doubt: 'is in doubt',
  failed: 'failed',
};

export function deliver(
  kit: JobKit,
  job: Job,
  run: { id: string; text: string },
  signal: AbortSignal,
): Promise<Sent[]> {
  const sendTo = (to: string): Promise<Sent> => send(kit, { to, text: run.text, key: `job:${run.id}:${to}` }, signal);
  return Promise.all(job.definition.deliver.map(sendTo));
}

export function deliveryProblems(deliveries: readonly Sent[]): string[] {
  return deliveries.flatMap(({ target, status, error = 'no cause was given' }) =>
    status === 'sent' ? [] : `Delivery to ${target} ${NOT_SENT[status]}: ${error}`,
  );
}

/** Tells of a run that went wrong: in the log and the home channels, or where none takes it, at the job's own targets. */
export async function tellOwner(
  kit: JobKit,
  job: Job,
  run: RunEnding & { id: string },
  signal: AbortSignal,
): Promise<void> {
  const heading = `The job "${job.definition.name}" ${run.status === 'unknown' ? 'was interrupted' : 'failed'}.`;
  const text = [heading, ...run.problems, `See: postern cron runs ${job.id}`].join('\n');
  kit.notify({ level: 'warning', text });
  const tell = (targets: readonly string[]): Promise<Sent[]> =>
    Promise.all(targets.map((to) => send(kit, { to, text, key: `job:${run.id}:${to}:failure` }, signal)));
  const homes = await kit.sender.homes().catch(() => []);
  const told = await tell(homes.map(targetOf));
  if (told.every(({ status }) => status === 'failed')) await tell(job.definition.deliver);
}

async function send(kit: JobKit, request: SendRequest & { to: string }, signal: AbortSignal): Promise<Sent> {
  try {
    const { target, status, error } = await kit.sender.send(request, signal).catch((cause: unknown) => {
      if (!signal.aborted) throw cause;
      // A stop leaves it in the outbox, where its key keeps it from being put twice.
      return kit.sender.send({ ...request, waitMs: 0 }, timeLimit(LAST_WORD_MS));
    });
    return { target, status, error };
  } catch (error) {
    const status = signal.aborted ? 'in_doubt' : 'failed';
    return { target: request.to, status, error: kit.redactor.redact(errorMessage(error)) };
  }
}
