import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { findHome } from '../../src/lib/home.js';
import { createLaunchCheck, openVerdicts } from '../../src/mcp/launch-check.js';
import { startOsv } from '../fixtures/osv.js';
import { fakeClock } from '../support/clock.js';
import { scratch, until } from '../support/postern.js';

const MALWARE = { id: 'MAL-2026-1', ecosystem: 'npm', name: 'bad-mcp' };
const HOUR = 3_600_000;
const refused = { code: 'launch_refused' };

async function setUp(records) {
  const osv = await startOsv(records);
  const home = findHome({ HOME: scratch() });
  const clock = fakeClock();
  const notices = [];
  /** Each start has a check of its own, as a new process would. */
  const start = (line, { signal = new AbortController().signal, ...options } = {}) => {
    const [command, ...args] = line.split(' ');
    const notify = (notice) => notices.push(notice.text);
    const check = createLaunchCheck({ fetch, home, env: {}, osvUrl: osv.url, clock, notify, log() {}, ...options });
    return check('demo', { transport: 'stdio', command, args, env: {} }, signal);
  };
  /** Lets a start that is waiting for a silent service wait for `ms`. */
  const startAndWait = async (line, ms) => {
    const asked = osv.queries.length;
    const started = start(line);
    await until(() => osv.queries.length > asked);
    await clock.advance(ms);
    await started;
  };
  return { osv, home, clock, notices, start, startAndWait };
}

test('a malware record blocks, also on a later page, and the error names it', async () => {
  const { start } = await setUp([{ ...MALWARE, id: 'GHSA-aaaa' }, MALWARE]);
  await expect(start('npx -y bad-mcp')).rejects.toMatchObject({
    ...refused,
    message: expect.stringMatching(/demo.*bad-mcp.*MAL-2026-1/),
  });
});

test('an ordinary vulnerability does not block', async () => {
  const { start, notices, osv } = await setUp([{ ...MALWARE, id: 'GHSA-aaaa' }]);
  await start('npx bad-mcp@1.0.0');
  expect(osv.queries).toEqual([{ package: { name: 'bad-mcp', ecosystem: 'npm' }, version: '1.0.0' }]);
  expect(notices).toEqual([]);
});

test('one bad release does not condemn a pinned clean one', async () => {
  const { start } = await setUp([{ ...MALWARE, versions: ['2.0.0'] }]);
  await start('npx bad-mcp@1.0.0');
  await expect(start('npx bad-mcp@2.0.0')).rejects.toMatchObject(refused);
  await expect(start('npx bad-mcp@latest')).rejects.toThrow(/exact version/);
});

test('a verdict is kept for an hour, across processes', async () => {
  const { start, osv, clock } = await setUp([]);
  await start('npx bad-mcp');
  osv.records.push(MALWARE);
  await start('npx bad-mcp');
  expect(osv.queries).toHaveLength(1);
  await clock.advance(HOUR);
  await expect(start('npx bad-mcp')).rejects.toMatchObject(refused);
});

test('a damaged cache is asked for again', async () => {
  const { start, home } = await setUp([MALWARE]);
  await expect(start('npx bad-mcp')).rejects.toMatchObject(refused);
  for (const file of readdirSync(join(home.cache, 'osv'))) writeFileSync(join(home.cache, 'osv', file), '{"vers');
  await expect(start('npx bad-mcp')).rejects.toMatchObject(refused);
});

test.each(['down', 'garbled'])('a service that is %s allows with a warning, and is no verdict', async (mode) => {
  const { start, osv, notices } = await setUp([MALWARE]);
  osv.mode = mode;
  await start('npx bad-mcp');
  expect(notices).toEqual([expect.stringMatching(/OSV.*bad-mcp.*unchecked/)]);
  osv.mode = 'up';
  await expect(start('npx bad-mcp')).rejects.toMatchObject(refused);
});

test('an outage does not acquit known malware', async () => {
  const { start, osv, clock } = await setUp([MALWARE]);
  await expect(start('npx bad-mcp')).rejects.toMatchObject(refused);
  await clock.advance(2 * HOUR);
  osv.mode = 'down';
  await expect(start('npx bad-mcp')).rejects.toMatchObject(refused);
});

test('a silent service holds up the first start alone', async () => {
  const { startAndWait, osv, clock, notices } = await setUp([]);
  osv.mode = 'silent';
  await startAndWait('npx one', 5_000);
  await startAndWait('uvx two', 200);
  await clock.advance(24 * HOUR);
  await startAndWait('npx one', 200);
  await startAndWait('uvx two', 200);
  expect(notices).toEqual(Array(4).fill(expect.stringContaining('no answer in time')));
});

test('an answer that comes late counts at the next start', async () => {
  const { start, startAndWait, osv, home } = await setUp([MALWARE]);
  osv.mode = 'silent';
  await startAndWait('npx bad-mcp', 5_000);
  osv.release();
  const verdicts = openVerdicts(home.cache, osv.url);
  await until(async () => (await verdicts.get({ ecosystem: 'npm', name: 'bad-mcp' }))?.malware);
  await expect(start('npx bad-mcp')).rejects.toMatchObject(refused);
});

test('a cancelled start is no outage', async () => {
  const { start, osv, notices } = await setUp([]);
  osv.mode = 'silent';
  const cancel = new AbortController();
  const started = start('npx one', { signal: cancel.signal });
  await until(() => osv.queries.length > 0);
  cancel.abort(new Error('enough'));
  await expect(started).rejects.toThrow('enough');
  expect(notices).toEqual([]);
});

test('the address may come from the environment, and be a root', async () => {
  const { start, osv } = await setUp([MALWARE]);
  const env = { POSTERN_OSV_URL: new URL(osv.url).origin };
  await expect(start('bunx bad-mcp', { osvUrl: undefined, env })).rejects.toMatchObject(refused);
});

test('nothing is asked about a local program or a refused entry', async () => {
  const { start, osv } = await setUp([]);
  await start('node server.js');
  await expect(start('sh -c crontab;npx one')).rejects.toMatchObject(refused);
  expect(osv.queries).toEqual([]);
});
