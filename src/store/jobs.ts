import type { Clock } from '../lib/clock.js';
import type { Signed, SignedDatabase } from './signatures.js';

export type Schedule =
  | { kind: 'once'; at: number }
  | { kind: 'interval'; everyMs: number }
  /** Five fields. `phrase` is the wording that they were made from, if any. */
  | { kind: 'cron'; expression: string; phrase?: string };

/** All that the owner agrees to when they approve a job. */
export interface JobDefinition {
  readonly name: string;
  readonly prompt: string;
  readonly schedule: Schedule;
  readonly timeZone: string;
  /** Where the answer is sent. With none it is only recorded. */
  readonly deliver: readonly string[];
  /** How many scheduled runs to make. Absent means no end. */
  readonly repeat?: number;
  /** Absent means all that are switched on. */
  readonly toolsets?: readonly string[];
  /** Read before each run, by name. */
  readonly skills?: readonly string[];
  /** Absent means the folder of whichever process runs the job. */
  readonly workdir?: string;
  readonly model?: string;
  readonly provider?: string;
}

export interface JobProgress {
  /** Null once the schedule has run out. */
  readonly nextRunAt: number | null;
  /** Scheduled runs begun, which count towards `repeat`. */
  readonly completed: number;
}

export interface NewJob extends JobProgress {
  readonly id: string;
  readonly definition: JobDefinition;
  /** A principal's id. */
  readonly madeBy: string;
  readonly paused: boolean;
}

/** A write names the `revision` and `claims` that it was decided on, and fails if they have moved. */
export interface Job extends NewJob {
  readonly revision: number;
  /** Runs begun, scheduled or not. */
  readonly claims: number;
  readonly createdAt: number;
}

export type JobChange = Pick<Job, 'definition' | 'paused'> & { progress?: JobProgress };

export interface Jobs {
  /** Oldest first. */
  list(): Promise<Job[]>;
  /** Not paused, and longest overdue first. */
  due(): Promise<Job[]>;
  /** False where the id is taken. */
  add(job: NewJob): Promise<boolean>;
  /** False where the job has been changed or removed since it was read or, for a new `progress`, has been run. */
  change(job: Job, change: JobChange): Promise<boolean>;
  /** With its runs and its grants. */
  remove(id: string): Promise<void>;
}

export function jobLock(jobId: string): string {
  return `job ${jobId}`;
}

export function jobPrincipalId(jobId: string): string {
  return `job:${jobId}`;
}

const SELECT = `SELECT id, seal AS signature, definition, made_by AS "madeBy", paused, next_run_at AS "nextRunAt", completed, revision,
  claims, created_at AS "createdAt" FROM jobs`;

type Row = Omit<Job, 'definition' | 'paused'> & { definition: string; paused: number };

export function jobTable(database: SignedDatabase, clock: Clock): Jobs {
  const select = async (rest: string, ...values: number[]): Promise<Job[]> =>
    database.genuine('jobs', {}, await database.all<Signed<Row>>(`${SELECT} ${rest}`, ...values)).map(fromRow);
  return {
    list: () => select('ORDER BY created_at, id'),
    async due() {
      const now = clock.now();
      const jobs = await select('WHERE paused = 0 AND next_run_at <= ? ORDER BY next_run_at, id', now);
      // The values are signed, and the database's choice of rows is not.
      return jobs.filter(({ paused, nextRunAt }) => !paused && nextRunAt !== null && nextRunAt <= now);
    },
    async add({ id, definition, madeBy, paused, nextRunAt, completed }) {
      const row = { id, definition: JSON.stringify(definition), madeBy, paused: Number(paused), nextRunAt, completed };
      const counts = { revision: 0, claims: 0, createdAt: clock.now() };
      return (await database.insert('jobs', { ...row, ...counts }, 'ON CONFLICT DO NOTHING')) > 0;
    },
    change: ({ id, revision, claims }, { definition, paused, progress }) =>
      database.transaction(jobLock(id), (sql) =>
        sql.update(
          'jobs',
          { id, revision, ...(progress && { claims }) },
          {
            definition: JSON.stringify(definition),
            paused: Number(paused),
            revision: revision + 1,
            ...(progress && { nextRunAt: progress.nextRunAt, completed: progress.completed }),
          },
        ),
      ),
    remove: (id) =>
      database.transaction(jobLock(id), async (sql) => {
        await sql.run('DELETE FROM grants WHERE principal = ?', jobPrincipalId(id));
        await sql.run('DELETE FROM jobs WHERE id = ?', id);
      }),
  };
}

function fromRow(row: Row): Job {
  return { ...row, definition: JSON.parse(row.definition) as JobDefinition, paused: row.paused === 1 };
}
