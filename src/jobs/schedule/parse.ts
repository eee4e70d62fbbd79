import { errorCode, errorMessage, PosternError } from '../../lib/errors.js';
import { oneLine } from '../../lib/text.js';
import type { Schedule } from '../../store/jobs.js';
import { nextTime } from './next.js';
import { cronFromPhrase } from './phrase.js';
import { openZone, wallText } from './zone.js';

const MAX_CHARS = 200;
const MINUTE_MS = 60_000;
const LONGEST_MS = 3650 * 1440 * MINUTE_MS;
const UNITS: readonly (readonly [spellings: string, ms: number])[] = [
  ['d day days', 1440 * MINUTE_MS],
  ['h hr hrs hour hours', 60 * MINUTE_MS],
  ['m min mins minute minutes', MINUTE_MS],
  ['s sec secs second seconds', 1000],
  ['w week weeks', 7 * 1440 * MINUTE_MS],
];
const NICKNAMES = new Map([
  ['hourly', '0 * * * *'],
  ['daily', '0 0 * * *'],
  ['midnight', '0 0 * * *'],
  ['weekly', '0 0 * * 0'],
  ['monthly', '0 0 1 * *'],
  ['yearly', '0 0 1 1 *'],
  ['annually', '0 0 1 1 *'],
]);
const TIMESTAMP = /^(\d{4}-\d\d-\d\d)(?:[t ](\d\d:\d\d)(:\d\d)?(?:\.\d+)?(z|[+-]\d\d(?::?\d\d)?)?)?$/;
const FORMS = 'Write it like "every 2h", "weekdays at 9am", "0 9 * * 1-5", "in 30m" or "2030-01-31T09:00".';

/** Reads a schedule as Hermes writes them. A time with no offset of its own is in `timeZone`. */
export function parseSchedule(given: string, timeZone: string, now: number): Schedule {
  const text = given.trim().replace(/\s+/g, ' ').toLowerCase();
  try {
    if (text.length > MAX_CHARS) throw new Error(`It is over ${MAX_CHARS} characters long.`);
    const schedule = readDuration(text, now) ?? readTimestamp(text, timeZone) ?? readCron(text);
    if (!schedule) throw new Error(FORMS);
    if (schedule.kind === 'cron' && nextTime(schedule, timeZone, now) === null) throw new Error('No date matches it.');
    return schedule;
  } catch (cause) {
    if (errorCode(cause) === 'usage') throw cause;
    const why = errorMessage(cause).replace(/^CronPattern: /, '');
    throw new PosternError('usage', `Cannot use the schedule "${oneLine(given, 80)}". ${why}`, { cause });
  }
}

export function describeSchedule(schedule: Schedule, timeZone: string): string {
  if (schedule.kind === 'once') return `once at ${wallText(schedule.at, timeZone)} (${timeZone})`;
  if (schedule.kind === 'cron') return `${schedule.phrase ?? schedule.expression} (${timeZone})`;
  const [spellings, ms] = UNITS.find(([, unitMs]) => schedule.everyMs % unitMs === 0) ?? ['s', 1000];
  return `every ${schedule.everyMs / ms}${spellings.charAt(0)}`;
}

function readDuration(text: string, now: number): Schedule | undefined {
  const [, lead, count, unit = ''] = /^(?:(in|every) )?(\d+)? ?([a-z]+)$/.exec(text) ?? [];
  const [, unitMs] = UNITS.find(([spellings]) => spellings.split(' ').includes(unit)) ?? [];
  if (!unitMs || (count === undefined && lead !== 'every')) return undefined;
  const ms = Number(count ?? 1) * unitMs;
  if (ms > LONGEST_MS) throw new Error('It is over ten years long.');
  if (lead === 'in') return { kind: 'once', at: now + ms };
  if (ms < MINUTE_MS) throw new Error('The shortest interval is one minute.');
  return { kind: 'interval', everyMs: ms };
}

function readTimestamp(text: string, timeZone: string): Schedule | undefined {
  const [, date, time = '00:00', seconds = ':00', offset] = TIMESTAMP.exec(text) ?? [];
  if (!date) return undefined;
  const written = `${date}T${time}${seconds}`;
  const wall = Date.parse(`${written}Z`);
  const stated = offset?.toUpperCase().replace(/^([+-]\d\d):?(\d\d)?$/, (_, hours, rest = '00') => `${hours}:${rest}`);
  // Date.parse turns 30 February into March.
  if (Number.isNaN(Date.parse(written + (stated ?? 'Z'))) || !new Date(wall).toISOString().startsWith(written)) {
    throw new Error('There is no such date or time.');
  }
  return { kind: 'once', at: stated ? Date.parse(written + stated) : openZone(timeZone).instantOf(wall) };
}

function readCron(text: string): Schedule | undefined {
  const worded = text.startsWith('@') ? NICKNAMES.get(text.slice(1)) : cronFromPhrase(text);
  if (worded) return { kind: 'cron', expression: worded, phrase: text };
  if (!/^[\d*][\d*,/-]* [\d*][\w*,/#? -]*$/.test(text)) return undefined;
  // Programs disagree on which end a sixth field goes.
  if (text.split(' ').length !== 5) throw new Error('Cron syntax has five fields: minute, hour, day, month, weekday.');
  return { kind: 'cron', expression: text };
}
