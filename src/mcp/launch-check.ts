// The check before a local server starts: of its command line, and of its packages against OSV's malware records.
import { readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { StdioEndpoint } from '../config/settings.js';
import { abortable, type Clock } from '../lib/clock.js';
import { timeLimit, within } from '../lib/deadline.js';
import { errorMessage, PosternError } from '../lib/errors.js';
import { writeAtomic } from '../lib/files.js';
import type { Home } from '../lib/home.js';
import { sha256 } from '../lib/ids.js';
import { canonicalJson, isJsonObject, parseJson } from '../lib/json.js';
import type { Environment, Fetch, Log } from '../lib/runtime.js';
import { oneLine, printable } from '../lib/text.js';
import { boundedText } from '../net/body.js';
import { judgeLaunch } from '../policy/launch.js';
import { type Package, packagesOf } from '../policy/packages.js';
import type { Notice } from '../types/events.js';

const VERDICT_LIFE_MS = 60 * 60_000;
const QUERY_LIMIT_MS = 30_000;
const WAIT_MS = 5_000;
/** How long a start waits for a service that was down at the last try. The question itself goes on. */
const GRACE_MS = 200;
/** For this long after a failure, even a package that was never seen gets only the short wait. */
const OUTAGE_MS = 10 * 60_000;

export interface LaunchCheckOptions {
  readonly fetch: Fetch;
  readonly home: Home;
  readonly env: Environment;
  readonly osvUrl?: string;
  readonly clock: Clock;
  notify(notice: Notice): void;
  readonly log: Log;
}

/** Resolves if the server may start, and throws the code `launch_refused` if not. */
export type LaunchCheck = (server: string, endpoint: StdioEndpoint, signal: AbortSignal) => Promise<void>;

type Lookup = Pick<LaunchCheckOptions, 'fetch' | 'clock' | 'log'> & { address: string; verdicts: Verdicts };
type Answer = { malware: string[] } | { failure: string };

const NO_ANSWER: Answer = { failure: 'no answer in time' };

export function createLaunchCheck(options: LaunchCheckOptions): LaunchCheck {
  const address = options.osvUrl || options.env.POSTERN_OSV_URL || OSV_URL;
  const { fetch, clock, log } = options;
  const lookup = { fetch, clock, log, address, verdicts: openVerdicts(options.home.cache, address) };
  const warned = new Set<string>();

  return async (server, endpoint, signal) => {
    const reasons = judgeLaunch(endpoint).map((finding) => finding.reason);
    if (reasons.length > 0) {
      const advice = 'If you wrote it and mean it, move the code to a script file and name that as the command.';
      throw new PosternError('launch_refused', `${server}: not started, because ${reasons.join(', and ')}. ${advice}`);
    }
    const packages = new Map(packagesOf([endpoint.command, ...endpoint.args]).map((found) => [label(found), found]));
    const checks = [...packages].map(async ([name, found]) => {
      const answer = await abortable(answerFor(found, lookup, signal), signal);
      if ('malware' in answer) {
        if (answer.malware.length > 0) throw malwareError(server, found, answer.malware);
      } else if (!warned.has(name)) {
        warned.add(name);
        const text = `${server}: OSV could not be asked about ${name} (${answer.failure}), so it starts unchecked for malware.`;
        options.notify({ level: 'warning', text });
      }
    });
    await Promise.all(checks);
  };
}

async function answerFor(found: Package, lookup: Lookup, signal: AbortSignal): Promise<Answer> {
  const { verdicts, clock } = lookup;
  const isYounger = (verdict: Verdict, ms: number): boolean =>
    clock.now() >= verdict.at && clock.now() - verdict.at < ms;
  const last = await verdicts.get(found);
  if (last?.malware && isYounger(last, VERDICT_LIFE_MS)) return { malware: last.malware };

  const outage = await verdicts.get('outage');
  const patient = !outage || (!last && !isYounger(outage, OUTAGE_MS));
  const asking = ask(found, lookup, signal);
  const answer = (await within(asking, patient ? WAIT_MS : GRACE_MS, undefined, clock)) ?? NO_ANSWER;
  if ('malware' in answer) return answer;
  signal.throwIfAborted();
  lookup.log('warning', `OSV gave no answer about ${label(found)}: ${answer.failure}`);
  if (patient) await verdicts.set('outage', { at: clock.now() });
  if (!last) await verdicts.set(found, { at: clock.now() });
  // An outage does not acquit.
  return last?.malware?.length ? { malware: last.malware } : answer;
}

/** Records what OSV says, also when nobody waits for it any more. */
async function ask(found: Package, lookup: Lookup, signal: AbortSignal): Promise<Answer> {
  const { fetch, address, verdicts, clock } = lookup;
  try {
    const bounded = AbortSignal.any([signal, timeLimit(QUERY_LIMIT_MS)]);
    const malware = await malwareRecords(found, { fetch, address, signal: bounded });
    await Promise.all([verdicts.set(found, { at: clock.now(), malware }), verdicts.delete('outage')]);
    return { malware };
  } catch (error) {
    return { failure: oneLine(printable(errorMessage(error)), 200) };
  }
}

function label({ name, version }: Package): string {
  return version ? `${name}@${version}` : name;
}

function malwareError(server: string, found: Package, records: readonly string[]): PosternError {
  const ids = oneLine(printable(records.slice(0, 3).join(', ')), 120);
  const advice = found.version
    ? 'Remove the server, or use a version that is not listed.'
    : 'Remove the server or, if only some releases are listed, give the exact version of a clean one.';
  return new PosternError(
    'launch_refused',
    `${server}: not started, because OSV lists the ${found.ecosystem} package ${label(found)} as malware (${ids}). ${advice}`,
  );
}

const OSV_URL = 'https://api.osv.dev/v1/query';
const MOST_PAGES = 20;
const LARGEST_PAGE_BYTES = 32 * 1024 * 1024;

/** The ids of OSV's malware records for a package. `address` is the query endpoint, or a server's root. */
async function malwareRecords(
  { ecosystem, name, version }: Package,
  options: { fetch: Fetch; address: string; signal: AbortSignal },
): Promise<string[]> {
  const url = new URL(options.address);
  if (url.pathname === '/') url.pathname = '/v1/query';
  let pageToken: string | undefined;
  for (let pages = 0; pages < MOST_PAGES; pages++) {
    const response = await options.fetch(url, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify({ package: { name, ecosystem }, version, page_token: pageToken }),
      signal: options.signal,
    });
    const text = await boundedText(response, LARGEST_PAGE_BYTES);
    if (!response.ok) throw failure(`HTTP ${response.status}`);
    const page = parseJson(text);
    const records = isJsonObject(page) ? (page.vulns ?? []) : undefined;
    if (!isJsonObject(page) || !Array.isArray(records)) throw failure('the answer is not a list of records');
    const ids = records.flatMap((record) =>
      isJsonObject(record) && typeof record.id === 'string' && !record.withdrawn ? [record.id] : [],
    );
    const malware = ids.filter((id) => id.startsWith('MAL-'));
    if (malware.length > 0 || typeof page.next_page_token !== 'string' || page.next_page_token === '') return malware;
    pageToken = page.next_page_token;
  }
  throw failure(`the answer has more than ${MOST_PAGES} pages`);
}

function failure(message: string): PosternError {
  return new PosternError('osv_unavailable', message);
}

const FORMAT = 1;

/** What came of asking about a package. Without `malware`, OSV gave no answer. */
export type Verdict = { at: number; malware?: string[] };

/** `outage` is the last failure of the service, for whichever package, until it answers again. */
type Subject = Package | 'outage';

export interface Verdicts {
  get(subject: Subject): Promise<Verdict | undefined>;
  set(subject: Subject, verdict: Verdict): Promise<void>;
  delete(subject: Subject): Promise<void>;
}

/** One small file for each verdict, so that processes need no lock. A file that cannot be used is a miss. */
export function openVerdicts(cacheFolder: string, address: string): Verdicts {
  const fileOf = (subject: Subject): string =>
    join(cacheFolder, 'osv', `${sha256(canonicalJson([address, subject])).slice(0, 32)}.json`);
  return {
    async get(subject) {
      const saved = parseJson(await readFile(fileOf(subject), 'utf8').catch(() => ''));
      if (!isJsonObject(saved) || saved.version !== FORMAT || typeof saved.at !== 'number') return undefined;
      return { at: saved.at, malware: Array.isArray(saved.malware) ? saved.malware.map(String) : undefined };
    },
    set: (subject, verdict) =>
      writeAtomic(fileOf(subject), JSON.stringify({ version: FORMAT, subject, ...verdict })).catch(() => {}),
    delete: (subject) => rm(fileOf(subject), { force: true }).catch(() => {}),
  };
}
