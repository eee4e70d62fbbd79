// Reads a schedule as people write it, and finds its next time in a time zone.
import { Cron } from 'croner';
import { errorCode, errorMessage, PosternError } from '../lib/errors.js';
import { nearest, oneLine } from '../lib/text.js';
import type { Schedule } from '../store/jobs.js';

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

const DAY_NAMES = ['sunday', 'monday', 'tuesday', 'wednesday', 'thursday', 'friday', 'saturday'];
const DAY_GROUPS = new Map([
  ['day', '*'],
  ['daily', '*'],
  ['everyday', '*'],
  ['weekday', '1-5'],
  ['weekend', '0,6'],
]);
const PHRASE = /^(?:(?:every|on) )?([a-z, ]+?) (?:at )?(noon|midnight|\d[\d:]* ?(?:am|pm)?)$/;

/** The cron fields for words such as `weekdays at 9am` or `every mon, thu 18:30`, in lower case. */
function cronFromPhrase(phrase: string): string | undefined {
  const [, dayWords = '', time = ''] = PHRASE.exec(phrase) ?? [];
  const days = dayWords
    .split(/(?:,| and | )+/)
    .filter((word) => word !== 'and')
    .map(dayField);
  const minuteAndHour = timeFields(time);
  if (!minuteAndHour || days.includes(undefined)) return undefined;
  return `${minuteAndHour} * * ${days.includes('*') ? '*' : days.join(',')}`;
}

function dayField(word: string): string | undefined {
  const singular = word.replace(/s$/, '');
  const day = singular.length < 3 ? -1 : DAY_NAMES.findIndex((name) => name.startsWith(singular));
  return DAY_GROUPS.get(singular) ?? (day < 0 ? undefined : String(day));
}

function timeFields(time: string): string | undefined {
  if (time === 'noon') return '0 12';
  if (time === 'midnight') return '0 0';
  const [, hours, minutes = '0', half] = /^(\d\d?)(?::([0-5]\d))? ?(am|pm)?$/.exec(time) ?? [];
  const hour = Number(hours);
  if (!(half ? hour >= 1 && hour <= 12 : hour <= 23)) return undefined;
  return `${Number(minutes)} ${half ? (hour % 12) + (half === 'pm' ? 12 : 0) : hour}`;
}

/** The first matching wall time after the one given. */
type Pattern = (wall: number) => number | undefined;

/**
 * The first time after `after`, or null where there is none.
 * An interval keeps in step with `anchor`, one of its earlier times, so that late runs do not make it drift.
 */
export function nextTime(schedule: Schedule, timeZone: string, after: number, anchor = after): number | null {
  if (schedule.kind === 'once') return schedule.at > after ? schedule.at : null;
  if (schedule.kind === 'interval') {
    return anchor + (Math.floor((after - anchor) / schedule.everyMs) + 1) * schedule.everyMs;
  }
  const [, hours = ''] = schedule.expression.split(' ');
  const find = /^(?:\*|0-23)(?:\/1)?$/.test(hours) ? nextInAnyHour : nextAtSetHours;
  return find(compile(schedule.expression), openZone(timeZone), after) ?? null;
}

/** croner only ever sees wall times, as UTC. What a clock change means is decided here. */
function compile(expression: string): Pattern {
  const cron = new Cron(expression, { utcOffset: 0, sloppyRanges: true });
  return (wall) => cron.nextRun(new Date(wall))?.getTime();
}

/** A time of day comes once: at the jump if the clocks skip it, and the first time round if they repeat it. */
function nextAtSetHours(pattern: Pattern, zone: Zone, after: number): number | undefined {
  for (let wall = pattern(after + zone.offsetAt(after)); wall !== undefined; wall = pattern(wall)) {
    const instant = zone.instantOf(wall);
    if (instant > after) return instant;
  }
  return undefined;
}

/** A job for every hour keeps its rhythm: it runs in a repeated hour, and owes nothing for a skipped one. */
function nextInAnyHour(pattern: Pattern, zone: Zone, after: number): number | undefined {
  const offset = zone.offsetAt(after + 1);
  const wall = pattern(after + offset);
  if (wall === undefined) return undefined;
  const change = zone.changeBetween(after + 1, wall - offset);
  return change === undefined ? wall - offset : nextInAnyHour(pattern, zone, change - 1);
}

const DAY_MS = 86_400_000;

/** A wall time is what the zone's clocks show, counted in milliseconds as if it were UTC. */
export interface Zone {
  /** Wall time less the instant. */
  offsetAt(instant: number): number;
  /** The first instant at which the clocks show this time or, where they skip it, jump past it. */
  instantOf(wall: number): number;
  /** The instant, after `from` and up to `to`, at which the offset changes, where the two differ in it. */
  changeBetween(from: number, to: number): number | undefined;
}

export function systemTimeZone(): string {
  const { timeZone } = new Intl.DateTimeFormat().resolvedOptions();
  // With an empty or unknown TZ, Node names no zone and keeps UTC.
  return timeZone && timeZone !== 'Etc/Unknown' ? timeZone : 'UTC';
}

export function openZone(name: string): Zone {
  const format = offsetFormat(name);
  const offsetAt = (instant: number): number => {
    const [, sign = '+', hours = 0, minutes = 0] = /GMT([+-])(\d+):(\d+)/.exec(format.format(instant)) ?? [];
    return (sign === '-' ? -1 : 1) * (Number(hours) * 60 + Number(minutes)) * 60_000;
  };
  const changeBetween: Zone['changeBetween'] = (from, to) => {
    const offset = offsetAt(from);
    if (offsetAt(to) === offset) return undefined;
    let [before, after] = [from, to];
    while (after - before > 1) {
      const middle = Math.floor((before + after) / 2);
      if (offsetAt(middle) === offset) before = middle;
      else after = middle;
    }
    return after;
  };
  const instantOf: Zone['instantOf'] = (wall) => {
    const [byOld, byNew] = [wall - offsetAt(wall - DAY_MS), wall - offsetAt(wall + DAY_MS)];
    return (
      [byOld, byNew].find((instant) => instant + offsetAt(instant) === wall) ?? changeBetween(byNew, byOld) ?? byOld
    );
  };
  return { offsetAt, instantOf, changeBetween };
}

/** As `2027-03-28 09:00`, with seconds where there are any. */
export function wallText(instant: number, timeZone: string): string {
  const wall = new Date(instant + openZone(timeZone).offsetAt(instant));
  return wall.toISOString().slice(0, 19).replace('T', ' ').replace(/:00$/, '');
}

function offsetFormat(timeZone: string): Intl.DateTimeFormat {
  try {
    return new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'longOffset' });
  } catch {
    const known = Intl.supportedValuesOf('timeZone');
    const city = `/${timeZone.toLowerCase().replaceAll(' ', '_')}`;
    const guess = known.find((name) => name.toLowerCase().endsWith(city)) ?? nearest(timeZone, known);
    const hint = guess ? `Did you mean ${guess}?` : 'Give a name such as Europe/Berlin or UTC.';
    throw new PosternError('usage', `There is no time zone "${oneLine(timeZone, 60)}". ${hint}`);
  }
}
