import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { describeSchedule, nextTime, parseSchedule, wallText } from '../../src/jobs/schedule.js';

const NOW = Date.parse('2027-01-01T00:00Z');
const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];
const parse = (text, zone = 'UTC') => parseSchedule(text, zone, NOW);

function times(text, zone, from, to) {
  const schedule = parse(text, zone);
  const found = [];
  for (let at = nextTime(schedule, zone, from); at <= to; at = nextTime(schedule, zone, at)) found.push(at);
  return found;
}

describe('reading a schedule', () => {
  test.each([
    ['30m', 'every 30m'],
    ['Every  2 Hours ', 'every 2h'],
    ['every 90min', 'every 90m'],
    ['every day', 'every 1d'],
    ['in 30m', 'once at 2027-01-01 08:30 (Asia/Shanghai)'],
    ['2027-02-03T14:00', 'once at 2027-02-03 14:00 (Asia/Shanghai)'],
    ['2027-02-03 14:00:05.123456Z', 'once at 2027-02-03 22:00:05 (Asia/Shanghai)'],
    ['2027-02-03T14:00-0130', 'once at 2027-02-03 23:30 (Asia/Shanghai)'],
    ['2027-02-03', 'once at 2027-02-03 00:00 (Asia/Shanghai)'],
  ])('%s is %s', (text, described) => {
    expect(describeSchedule(parse(text, 'Asia/Shanghai'), 'Asia/Shanghai')).toBe(described);
  });

  test.each([
    ['weekdays at 9am', '0 9 * * 1-5'],
    ['every day at 12am', '0 0 * * *'],
    ['daily 12:05 pm', '5 12 * * *'],
    ['every Tues, Thursday and sat at 18:30', '30 18 * * 2,4,6'],
    ['weekends at noon', '0 12 * * 0,6'],
    ['on mondays at 7', '0 7 * * 1'],
    ['@weekly', '0 0 * * 0'],
    ['5/20 9 * JAN MON-FRI', '5/20 9 * jan mon-fri'],
  ])('%s is the cron line %s', (text, expression) => expect(parse(text).expression).toBe(expression));

  test.each([
    ['', /Write it like/],
    ['tomorrow', /Write it like/],
    ['weekdays at 13pm', /Write it like/],
    ['0m', /one minute/],
    ['every 10s', /one minute/],
    ['in 99999999999999999999d', /ten years/],
    ['2027-02-30T09:00', /no such date/],
    ['2027-02-03T09:00+99', /no such date/],
    ['0 0 30 2 *', /No date matches/],
    ['61 * * * *', /minute/],
    ['*/0 * * * *', /step/],
    ['0 0 9 * * *', /five fields/],
  ])('%j is refused', (text, why) => expect(() => parse(text)).toThrow(why));

  test('an unknown zone gets a suggestion', () => {
    expect(() => parse('0 9 * * *', 'new york')).toThrow('Did you mean America/New_York?');
  });

  test('any text gives a schedule that moves forward, or a usage error', () => {
    const word = fc.constantFrom(
      ...'* */7 0 1-5 31 2 12 l 5#2 15w ? , - every in at mon 9am 3h @daily 2027-03-04'.split(' '),
    );
    const words = fc.array(word, { minLength: 1, maxLength: 6 }).map((list) => list.join(' '));
    const outcome = (text) => {
      try {
        return nextTime(parse(text), 'UTC', NOW) > NOW;
      } catch (error) {
        return error.code;
      }
    };
    fc.assert(
      fc.property(fc.oneof(fc.string(), words), (text) => [true, 'usage'].includes(outcome(text))),
      { numRuns: 500 },
    );
  });
});

describe('clock changes', () => {
  const around = (text, zone, day) =>
    times(text, zone, Date.parse(day) - DAY, Date.parse(day) + 2 * DAY).map((at) => wallText(at, zone).slice(8));

  test.each([
    ['30 1 * * *', '2027-03-14', ['13 01:30', '14 01:30', '15 01:30']],
    ['30 2 * * *', '2027-03-14', ['13 02:30', '14 03:00', '15 02:30']],
    ['0 9 * * *', '2027-03-14', ['13 09:00', '14 09:00', '15 09:00']],
    ['30 1 * * *', '2027-11-07', ['06 01:30', '07 01:30', '08 01:30']],
    ['30 2 * * *', '2027-11-07', ['06 02:30', '07 02:30', '08 02:30']],
    ['0 9 * * *', '2027-11-07', ['06 09:00', '07 09:00', '08 09:00']],
  ])('%s runs once a day around %s in New York', (text, day, expected) => {
    expect(around(text, 'America/New_York', day)).toEqual(expected);
  });

  // Among them a change of half an hour, changes at midnight, and one of two hours.
  const changes = [
    ['Europe/Berlin', '2027-03-28T01:00Z'],
    ['Europe/Berlin', '2027-10-31T01:00Z'],
    ['America/New_York', '2027-11-07T06:00Z'],
    ['Australia/Lord_Howe', '2027-04-03T15:00Z'],
    ['Australia/Lord_Howe', '2027-10-02T15:30Z'],
    ['America/Havana', '2027-03-14T05:00Z'],
    ['America/Santiago', '2027-04-04T03:00Z'],
    ['Antarctica/Troll', '2027-10-31T01:00Z'],
  ];

  /** What the clocks show each quarter of an hour for two days either side, read without the code under test. */
  function readings([zone, change]) {
    const format = new Intl.DateTimeFormat('sv-SE', { timeZone: zone, dateStyle: 'short', timeStyle: 'short' });
    return Array.from({ length: 384 }, (_, index) => {
      const at = Date.parse(change) - 2 * DAY + index * 15 * MINUTE;
      return { at, wall: Date.parse(`${format.format(at).replace(' ', 'T')}Z`) };
    });
  }

  test.each(changes)('%s at %s: from any moment, the next run is that of someone watching the clock', (...change) => {
    const seen = readings(change);
    expect(seen[0].wall - seen[0].at).not.toBe(seen.at(-1).wall - seen.at(-1).at);
    const hours = fc.option(fc.uniqueArray(fc.constantFrom(0, 1, 2, 3, 9, 23), { minLength: 1 }), { freq: 3 });
    const minutes = fc.uniqueArray(fc.constantFrom(0, 15, 30, 45), { minLength: 1 });
    const moment = fc.oneof(
      fc.integer({ min: -DAY, max: DAY / 2 }),
      fc.integer({ min: -12, max: 12 }).map((n) => n * 15 * MINUTE),
    );
    const property = fc.property(hours, minutes, moment, (hourList, minuteList, shift) => {
      const matches = (wall) =>
        minuteList.includes(new Date(wall).getUTCMinutes()) &&
        (hourList?.includes(new Date(wall).getUTCHours()) ?? true);
      let latest = seen[0].wall;
      const due = seen.filter(({ wall }) => {
        const newlyReached = [];
        while (latest < wall) {
          latest += 15 * MINUTE;
          newlyReached.push(latest);
        }
        return hourList ? newlyReached.some(matches) : matches(wall);
      });
      const after = Date.parse(change[1]) + shift;
      const schedule = parse(`${minuteList} ${hourList ?? '*'} * * *`);
      expect(nextTime(schedule, change[0], after)).toBe(due.find(({ at }) => at > after).at);
    });
    fc.assert(property, { numRuns: 60 });
  });

  test('a one-off time that is skipped comes at the jump, and one that is repeated the first time', () => {
    expect(parse('2027-03-28T02:30', 'Europe/Berlin').at).toBe(Date.parse('2027-03-28T01:00Z'));
    expect(parse('2027-10-31T02:30', 'Europe/Berlin').at).toBe(Date.parse('2027-10-31T00:30Z'));
  });
});

test('an interval keeps its step however late a run is', () => {
  const property = fc.property(fc.integer({ min: 1, max: 2000 }), fc.nat(30 * DAY), (minutes, late) => {
    const next = nextTime(parse(`${minutes}m`), 'UTC', NOW + late, NOW);
    return next > NOW + late && next - minutes * MINUTE <= NOW + late && (next - NOW) % (minutes * MINUTE) === 0;
  });
  fc.assert(property);
});

test('a day of the month and a weekday each count, as in cron', () => {
  const days = times('0 12 13 * 5', 'UTC', NOW, NOW + 15 * DAY + HOUR).map((at) => new Date(at).getUTCDate());
  expect(days).toEqual([1, 8, 13, 15]);
});
