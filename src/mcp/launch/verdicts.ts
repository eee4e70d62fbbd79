import { readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { writeAtomic } from '../../lib/files.js';
import { sha256 } from '../../lib/ids.js';
import { canonicalJson, isJsonObject, parseJson } from '../../lib/json.js';
import type { Package } from '../../policy/launch/packages.js';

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
