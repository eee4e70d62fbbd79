import { readdir, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { errorMessage } from '../lib/errors.js';
import { readTextIfPresent, writeAtomic } from '../lib/files.js';
import { sha256 } from '../lib/ids.js';
import { parseStored, stringifyJson } from '../lib/json.js';
import { createQueue } from '../lib/queue.js';
import type { Log } from '../lib/runtime.js';
import { VERSION } from '../lib/version.js';
import type { ConnectionStatus, Remembered } from './connection/types.js';
import type { Survey } from './survey.js';

/** With postern's version in it, because a newer scan may judge the same text differently. */
const FORMAT = `1 ${VERSION}`;
/** A server whose arguments name the working folder has one file for each project. */
const FILES_PER_SERVER = 16;

export interface LastKnown {
  readonly status: ConnectionStatus;
  readonly reason?: string;
  readonly remembered?: Remembered;
  readonly survey?: Survey;
}

/**
 * What was last known of one server under one set of launch settings. The file's first line holds the format and a
 * checksum of the rest, so a damaged or foreign file counts as none and a sound one needs no checking field by field.
 */
export class ServerCache {
  readonly #folder: string;
  readonly #file: string;
  readonly #log: Log;
  readonly #inTurn = createQueue();
  #text: string | undefined;

  constructor(folder: string, launchKey: string, log: Log) {
    this.#folder = folder;
    this.#file = join(folder, `${sha256(launchKey).slice(0, 24)}.jsonl`);
    this.#log = log;
  }

  async read(): Promise<LastKnown | undefined> {
    this.#text = await readTextIfPresent(this.#file).catch(() => undefined);
    const body = this.#text?.split('\n', 2)[1];
    return body !== undefined && this.#text === sealed(body) ? parseStored<LastKnown>(body) : undefined;
  }

  /** Writes in the background. A cache that cannot be written only makes the next start slower. */
  save(known: LastKnown): void {
    const text = sealed(stringifyJson(known));
    if (text === this.#text) return;
    this.#text = text;
    void this.#inTurn(async () => {
      if (text === this.#text) await this.#write(text).catch((error) => this.#log('warning', errorMessage(error)));
    });
  }

  saved(): Promise<void> {
    return this.#inTurn.idle();
  }

  async #write(text: string): Promise<void> {
    await writeAtomic(this.#file, text, 0o600, { disposable: true });
    const paths = (await readdir(this.#folder)).map((name) => join(this.#folder, name));
    if (paths.length <= FILES_PER_SERVER) return;
    const files = await Promise.all(paths.map(async (path) => ({ path, at: (await stat(path)).mtimeMs })));
    for (const { path } of files.sort((a, b) => b.at - a.at).slice(FILES_PER_SERVER)) await rm(path, { force: true });
  }
}

function sealed(body: string): string {
  return `${JSON.stringify({ format: FORMAT, sha256: sha256(body) })}\n${body}\n`;
}
