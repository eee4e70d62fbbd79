// Remembers which version of a file each reader last saw, and how much of it. It is kept on disk for resumed conversations.
import { readdir, readFile, rm, stat, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { makePrivateFolder } from '../../lib/files.js';
import { sha256 } from '../../lib/ids.js';
import { asObject, parseJson } from '../../lib/json.js';
import { createQueue } from '../../lib/queue.js';
import type { CallContext } from '../../types/tools.js';

/** The first and the last line, from 1. */
export type LineRange = [number, number];

export type Sight = {
  /** Of the file's bytes. */
  digest: string;
  /** `written` is a file that the reader made and has not read since, so that nothing in it is hidden from them. */
  extent: 'part' | 'whole' | 'written';
  /** Of a part: the lines that were shown in full, in order. */
  ranges: LineRange[];
};

/** A sub-agent and a script each see for themselves. */
export type Reader = Pick<CallContext, 'conversationId' | 'subAgentId' | 'scriptId'>;

export interface Seen {
  of(reader: Reader, path: string): Promise<Sight | undefined>;
  /** Never rejects: a sight that is lost only makes a write ask for another read. */
  update(reader: Reader, path: string, change: (last: Sight | undefined) => Sight | undefined): Promise<void>;
}

const VERSION = 1;
const KEEP_MS = 30 * 24 * 3600_000;

export function openSeen(root: string): Seen {
  const inTurn = createQueue();
  let isPruned = false;
  const fileOf = ({ conversationId, subAgentId, scriptId }: Reader, path: string): string =>
    join(root, sha256(conversationId).slice(0, 24), sha256(JSON.stringify([subAgentId, scriptId, path])).slice(0, 32));
  return {
    of: (reader, path) => inTurn(() => load(fileOf(reader, path))),
    update: (reader, path, change) =>
      inTurn(async () => {
        const file = fileOf(reader, path);
        const sight = change(await load(file));
        if (!sight) return;
        await makePrivateFolder(dirname(file));
        await writeFile(file, JSON.stringify({ version: VERSION, ...sight }), { mode: 0o600 });
        if (!isPruned) void prune(root, dirname(file)).catch(() => {});
        isPruned = true;
      }).catch(() => {}),
  };
}

/** Adds the lines of one read to those that were seen of the same version before. */
export function afterReading(last: Sight | undefined, digest: string, shown: LineRange[], total: number): Sight {
  const same = last?.digest === digest ? last : undefined;
  const ranges: LineRange[] = [];
  for (const [first, end] of [...(same?.ranges ?? []), ...shown].sort((a, b) => a[0] - b[0])) {
    const open = ranges.at(-1);
    if (open && first <= open[1] + 1) open[1] = Math.max(open[1], end);
    else ranges.push([first, end]);
  }
  const isWhole = (same && same.extent !== 'part') || firstUnread(ranges) > total;
  return isWhole ? { digest, extent: 'whole', ranges: [] } : { digest, extent: 'part', ranges };
}

export function firstUnread([range]: readonly LineRange[]): number {
  return range?.[0] === 1 ? range[1] + 1 : 1;
}

async function load(file: string): Promise<Sight | undefined> {
  const { version, digest, extent, ranges } = asObject(parseJson(await readFile(file, 'utf8').catch(() => '')));
  if (version !== VERSION || typeof digest !== 'string' || !Array.isArray(ranges)) return undefined;
  return {
    digest,
    extent: extent === 'whole' || extent === 'written' ? extent : 'part',
    ranges: ranges.flatMap((range): LineRange[] =>
      Array.isArray(range) ? [[Number(range[0]), Number(range[1])]] : [],
    ),
  };
}

async function prune(root: string, inUse: string): Promise<void> {
  for (const name of await readdir(root)) {
    const folder = join(root, name);
    if (folder !== inUse && Date.now() - (await stat(folder)).mtimeMs > KEEP_MS) await rm(folder, { recursive: true });
  }
}
