// Checks a new or changed job before it is saved.
import { stat } from 'node:fs/promises';
import { PosternError } from '../lib/errors.js';
import { newId } from '../lib/ids.js';
import { oneLine, printable } from '../lib/text.js';
import { scanRuleFile } from '../policy/text/scan.js';
import type { Job, JobChange, JobDefinition, NewJob } from '../store/jobs.js';
import { isPlatformName } from '../types/platform.js';
import { type Destination, targetOf } from '../types/sending.js';
import { describeSchedule, nextTime, openZone, parseSchedule, systemTimeZone } from './schedule.js';
import type { JobServices } from './types.js';

const MAX_JOBS = 1_000;
const MAX_PROMPT_CHARS = 20_000;
const MAX_TARGETS = 10;
const MAX_SKILLS = 10;
const NAME_CHARS = 50;
/** A time that was still ahead when the owner began to type it is taken to mean now. */
const GRACE_MS = 120_000;

/** A job as a person or a model gives it. In a change, an absent field stays, and an empty one or 0 is cleared. */
export interface JobFields {
  readonly schedule?: string;
  readonly prompt?: string;
  readonly name?: string;
  readonly timeZone?: string;
  /** Targets, `all` for the home channels, or `local`. */
  readonly deliver?: readonly string[];
  readonly repeat?: number;
  readonly toolsets?: readonly string[];
  readonly skills?: readonly string[];
  /** Absolute. */
  readonly workdir?: string;
  readonly model?: string;
  readonly provider?: string;
}

/** Checks a new job, and stores nothing. */
export async function draftJob(services: JobServices, fields: JobFields, madeBy: string): Promise<NewJob> {
  if ((await services.store.jobs.list()).length >= MAX_JOBS) {
    throw new PosternError('too_many_jobs', `There are ${MAX_JOBS} jobs already. Remove some: postern cron list --all`);
  }
  const definition = await define(services, fields, {});
  const nextRunAt = firstTime(definition, services.clock.now());
  return { id: newId().slice(0, 12), definition, madeBy, paused: false, nextRunAt, completed: 0 };
}

/** The next run moves only if the change is about time. A new `repeat`, or a job that had ended, counts afresh. */
export async function draftChange(services: JobServices, job: Job, fields: JobFields): Promise<JobChange> {
  const definition = await define(services, fields, job.definition);
  const change = { definition, paused: job.paused };
  if ([fields.schedule, fields.timeZone, fields.repeat].every((field) => field === undefined)) return change;
  const completed = fields.repeat !== undefined || job.nextRunAt === null ? 0 : job.completed;
  return { ...change, progress: { nextRunAt: firstTime(definition, services.clock.now()), completed } };
}

/** Checks all of the job again, since it may be an imported one. Nothing is made up for the time that it was paused. */
export async function draftResumption(services: JobServices, job: Job): Promise<JobChange> {
  if (job.nextRunAt === null) {
    throw new PosternError('job_completed', `"${job.definition.name}" has made all its runs. Give it a new schedule.`);
  }
  const { schedule: _, ...fields } = job.definition;
  const definition = await define(services, fields, job.definition);
  if (!job.paused) return { definition, paused: false };
  const progress = { nextRunAt: firstTime(definition, services.clock.now()), completed: job.completed };
  return { definition, paused: false, progress };
}

/** A prompt runs with nobody watching, so it is held to the same scan as a rule file. */
export function checkedPrompt(prompt: string): string {
  if (prompt.trim() === '') throw new PosternError('usage', 'A job needs a prompt: what it is to do each time.');
  if (prompt.length > MAX_PROMPT_CHARS) {
    throw new PosternError('usage', `The prompt is over ${MAX_PROMPT_CHARS} characters. Let it name a file to read.`);
  }
  const finding = scanRuleFile(prompt).findings.find(({ strong }) => strong);
  if (!finding) return prompt.trim().replaceAll('\r\n', '\n');
  throw new PosternError(
    'prompt_blocked',
    `The prompt looks like an injection (${finding.kind}, line ${finding.line}: ${finding.excerpt}). Reword it.`,
  );
}

export function jobName(name: string | undefined, prompt: string): string {
  return oneLine(printable(name?.trim() || prompt), NAME_CHARS);
}

export function skillNames(given: readonly string[]): string[] | undefined {
  const names = [...new Set(given.flatMap((name) => oneLine(printable(name), 200) || []))];
  if (names.length > MAX_SKILLS) throw new PosternError('usage', `A job has ${MAX_SKILLS} skills at most.`);
  return names.length > 0 ? names : undefined;
}

async function define(services: JobServices, fields: JobFields, old: Partial<JobDefinition>): Promise<JobDefinition> {
  const timeZone = fields.timeZone || (fields.timeZone ?? old.timeZone) || services.timeZone() || systemTimeZone();
  openZone(timeZone);
  const schedule =
    fields.schedule === undefined ? old.schedule : parseSchedule(fields.schedule, timeZone, services.clock.now());
  if (!schedule) throw new PosternError('usage', 'A job needs a schedule, such as "every 2h" or "weekdays at 9am".');
  if (schedule.kind === 'once' && (fields.repeat ?? 0) > 1) {
    throw new PosternError('usage', 'That schedule comes only once, so it cannot repeat. Give one such as "every 2h".');
  }
  const prompt = checkedPrompt(fields.prompt ?? old.prompt ?? '');
  if (fields.workdir && !(await stat(fields.workdir).catch(() => undefined))?.isDirectory()) {
    throw new PosternError('usage', `${fields.workdir} is not a folder. Give the job another with --workdir.`);
  }
  return {
    name: jobName(fields.name ?? old.name, prompt),
    prompt,
    schedule,
    timeZone,
    deliver: fields.deliver ? await resolveTargets(services, fields.deliver) : (old.deliver ?? []),
    repeat: (schedule.kind !== 'once' && (fields.repeat ?? old.repeat)) || undefined,
    toolsets: fields.toolsets ? services.toolsets(fields.toolsets) : old.toolsets,
    skills: skillNames(fields.skills ?? old.skills ?? []),
    workdir: (fields.workdir ?? old.workdir) || undefined,
    model: oneLine(fields.model ?? old.model ?? '', 500) || undefined,
    provider: oneLine(fields.provider ?? old.provider ?? '', 100) || undefined,
  };
}

/** A name becomes an id now, so that whoever takes the name later does not get the answers. */
async function resolveTargets({ sender }: JobServices, given: readonly string[]): Promise<string[]> {
  if (given.length > MAX_TARGETS) throw new PosternError('usage', `A job delivers to ${MAX_TARGETS} targets at most.`);
  const resolve = async (target: string): Promise<string[]> => {
    const word = target.toLowerCase();
    if (word === 'local') return [];
    if (word === 'origin') {
      throw new PosternError(
        'usage',
        'This is no chat, so it has no origin. Name a target (postern send --list), or local.',
      );
    }
    if (word !== 'all') {
      const destination = await sender.resolve(target);
      return [isPlatformName(word) ? word : targetOf(destination)];
    }
    const homes = await sender.homes();
    // Where no home channel is set, these are the owners' private chats, which a platform's name does not lead to.
    const nameOf = (home: Destination): Promise<string> =>
      sender.resolve(home.platform).then(
        () => home.platform,
        () => targetOf(home),
      );
    if (homes.length > 0) return Promise.all(homes.map(nameOf));
    throw new PosternError('unknown_target', 'No platform has a home channel. Set one, such as TELEGRAM_HOME_CHANNEL.');
  };
  return [...new Set((await Promise.all(given.map(resolve))).flat())];
}

function firstTime({ schedule, timeZone }: JobDefinition, now: number): number {
  const time = nextTime(schedule, timeZone, schedule.kind === 'once' ? now - GRACE_MS : now);
  if (time !== null) return time;
  throw new PosternError(
    'usage',
    `The schedule, ${describeSchedule(schedule, timeZone)}, is in the past. Give a later one.`,
  );
}
