// Converts pages and PDFs in a thread that can be stopped.
import { Worker } from 'node:worker_threads';
import { abortable, type Clock } from '../../../lib/clock.js';
import { errorMessage, PosternError } from '../../../lib/errors.js';
import { inPackage } from '../../../lib/package.js';
import { createQueue } from '../../../lib/queue.js';
import { oneLine } from '../../../lib/text.js';

export type Convert = (source: Source, signal: AbortSignal) => Promise<Page>;

const WORK_MS = 15_000;
const MAX_MIB = 1024;
const CHECK_MS = 100;

/** The parsers cannot be interrupted and a small file can keep them busy for ever, so each gets a thread, in turn. */
export function createConverter(clock: Clock): Convert {
  const inTurn = createQueue();
  return (source, signal) =>
    abortable(
      inTurn(() => convert(source, signal, clock)),
      signal,
    );
}

async function convert(source: Source, signal: AbortSignal, clock: Clock): Promise<Page> {
  signal.throwIfAborted();
  const [what, advice] = 'pdf' in source ? ['The PDF', ''] : ['The page', ' Try the browser.'];
  // What a library prints is dropped, since stdout may carry a protocol.
  const thread = new Worker(inPackage('dist/convert/thread.mjs'), {
    workerData: source,
    env: {},
    execArgv: [],
    stdout: true,
    stderr: true,
  });
  let stopWatching = (): void => {};
  const page = new Promise<Page>((resolve, reject) => {
    const fail = (why: string): void => reject(new PosternError('not_converted', `${what} ${why}.${advice}`));
    stopWatching = watchLimits(clock, fail);
    thread.on('message', resolve);
    thread.on('error', (cause) => fail(`cannot be read: ${oneLine(errorMessage(cause), 200).replace(/\.$/, '')}`));
    thread.on('exit', () => fail('cannot be read'));
  });
  try {
    return await abortable(page, signal);
  } finally {
    stopWatching();
    await thread.terminate();
  }
}

/** Of the whole process, since a thread's `resourceLimits` miss the buffers that a compressed stream unfolds into. */
function watchLimits(clock: Clock, fail: (why: string) => void): () => void {
  const mostBytes = process.memoryUsage.rss() + MAX_MIB * 2 ** 20;
  const cancelDeadline = clock.after(WORK_MS, () => fail(`takes over ${WORK_MS / 1000} s to convert`));
  const checks = setInterval(() => {
    if (process.memoryUsage.rss() > mostBytes) fail(`takes over ${MAX_MIB} MiB to convert`);
  }, CHECK_MS);
  return () => {
    cancelDeadline();
    clearInterval(checks);
  };
}

export type Page = { title: string; content: string };

/** A PDF is read up to the page on which there are `enough` characters. */
export type Source = { html: string; url: string } | { pdf: Uint8Array; enough: number };
