import { PosternError } from '../../lib/errors.js';
import { nearest, oneLine } from '../../lib/text.js';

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
