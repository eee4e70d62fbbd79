import type { Clock } from '../core/clock.js';
import type { Database } from './sql.js';

export const JOB_TABLES: readonly string[] = [
  `CREATE TABLE jobs (
    id TEXT PRIMARY KEY, definition TEXT NOT NULL, made_by TEXT NOT NULL, paused INTEGER NOT NULL, next_run_at BIGINT,
    completed INTEGER NOT NULL, revision INTEGER NOT NULL, claims INTEGER NOT NULL, created_at BIGINT NOT NULL)`,
];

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

export function jobPrincipalId(jobId: string): string {
  return `job:${jobId}`;
}

const SELECT = `SELECT id, definition, made_by AS "madeBy", paused, next_run_at AS "nextRunAt", completed, revision,
  claims, created_at AS "createdAt" FROM jobs`;

type Row = Omit<Job, 'definition' | 'paused'> & { definition: string; paused: number };

export function jobTable(database: Database, clock: Clock): Jobs {
  const select = async (rest: string, ...values: number[]): Promise<Job[]> =>
    (await database.all<Row>(`${SELECT} ${rest}`, ...values)).map(fromRow);
  return {
    list: () => select('ORDER BY created_at, id'),
    due: () => select('WHERE paused = 0 AND next_run_at <= ? ORDER BY next_run_at, id', clock.now()),
    add: async ({ id, definition, madeBy, paused, nextRunAt, completed }) =>
      (await database.run(
        `INSERT INTO jobs (id, definition, made_by, paused, next_run_at, completed, revision, claims, created_at)
         VALUES (?, ?, ?, ?, ?, ?, 0, 0, ?) ON CONFLICT DO NOTHING`,
        ...[id, JSON.stringify(definition), madeBy, Number(paused), nextRunAt, completed, clock.now()],
      )) > 0,
    async change({ id, revision, claims }, { definition, paused, progress }) {
      const update = 'UPDATE jobs SET definition = ?, paused = ?, revision = revision + 1';
      const values = [JSON.stringify(definition), Number(paused)];
      const changed = progress
        ? database.run(
            `${update}, next_run_at = ?, completed = ? WHERE id = ? AND revision = ? AND claims = ?`,
            ...[...values, progress.nextRunAt, progress.completed, id, revision, claims],
          )
        : database.run(`${update} WHERE id = ? AND revision = ?`, ...values, id, revision);
      return (await changed) > 0;
    },
    remove: (id) =>
      database.transaction(`job ${id}`, async (sql) => {
        await sql.run('DELETE FROM grants WHERE principal = ?', jobPrincipalId(id));
        await sql.run('DELETE FROM jobs WHERE id = ?', id);
      }),
  };
}

function fromRow(row: Row): Job {
  return { ...row, definition: JSON.parse(row.definition) as JobDefinition, paused: row.paused === 1 };
}
