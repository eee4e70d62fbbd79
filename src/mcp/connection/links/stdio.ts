import { resolve } from 'node:path';
import { finished } from 'node:stream/promises';
import type { StdioEndpoint } from '../../../config/settings.js';
import { waitAtMost } from '../../../lib/deadline.js';
import { stringifyJson } from '../../../lib/json.js';
import { serverEnvironment } from '../../../sandbox/env.js';
import type { Child, Exit } from '../../../types/executor.js';
import { linkLost, NotSent } from '../errors.js';
import type { ConnectionOptions } from '../types.js';
import { MAX_MESSAGE_BYTES } from './lines.js';
import type { Link, Listener } from './link.js';
import { quoteTail, readStderr, readStdout } from './output.js';

type Host = Pick<
  ConnectionOptions<unknown>,
  'server' | 'executor' | 'env' | 'workspace' | 'home' | 'knownPaths' | 'redactor'
>;

/** For the last output after an exit, which never ends while a grandchild holds the pipe, and for the exit after it. */
const SETTLE_MS = 200;
/** For a server to leave by itself once its input is closed. */
const FAREWELL_MS = 100;
const TERM_GRACE_MS = 1000;

const CONFINED = ' It runs in a sandbox: if it lacks a file or a host, list that under its `sandbox` key.';

export async function openStdio(
  endpoint: StdioEndpoint,
  { options: host, signal, serverLog }: { options: Host; signal: AbortSignal; serverLog(text: string): void },
): Promise<Link> {
  const { command, args, sandbox } = endpoint;
  const env = { ...serverEnvironment(host.env), ...endpoint.env };
  const request = { command, args, env, cwd: resolve(host.workspace, endpoint.cwd ?? '.') };
  const child = await (sandbox
    ? (await import('./confined.js')).spawnConfined(request, sandbox, host, { signal, serverLog })
    : host.executor.spawn(request));
  serverLog(`--- ${new Date().toISOString()} started, pid ${child.pid}\n`);
  let listener: Listener | undefined;
  let closed: Promise<void> | undefined;
  const noise = readStdout(child.stdout, () => listener, serverLog);
  const errors = readStderr(child.stderr, serverLog);
  const lastWords = (): string =>
    quoteTail('stderr', errors(), host.redactor) || quoteTail('stdout', noise(), host.redactor);
  const lost = ending(child).then((how) => linkLost(`the server ${how}.${sandbox ? CONFINED : ''}${lastWords()}`));
  // Each write's callback gets the error too.
  child.stdin.on('error', () => {});

  return {
    transport: 'stdio',
    lost,
    lastWords,
    async listen(next): Promise<void> {
      listener = next;
    },
    send: (message) =>
      new Promise((sent, failed) => {
        if (child.stdin.writableLength > MAX_MESSAGE_BYTES) child.stdin.destroy();
        child.stdin.write(`${stringifyJson(message)}\n`, (cause) =>
          cause
            ? failed(new NotSent(`${host.server.name}: the server has stopped reading its input.`, { cause }))
            : sent(),
        );
      }),
    setProtocolVersion(): void {},
    async ending(): Promise<Error | undefined> {
      await waitAtMost(SETTLE_MS * 5, lost);
      return Promise.race([lost, undefined]);
    },
    close(): Promise<void> {
      closed ??= stop(child);
      return closed;
    },
  };
}

/** Resolves when the server can no longer answer, with the words for what happened. */
async function ending(child: Child): Promise<string> {
  const outputEnded = finished(child.stdout, { writable: false }).catch(() => {});
  const errorsEnded = finished(child.stderr, { writable: false }).catch(() => {});
  await Promise.race([child.exited, outputEnded]);
  await waitAtMost(SETTLE_MS, Promise.all([child.exited, outputEnded, errorsEnded]));
  const exit: Exit | undefined = await Promise.race([child.exited, undefined]);
  if (exit === undefined) return 'closed its output';
  return exit.signal ? `was ended by ${exit.signal}` : `exited with code ${exit.code}`;
}

async function stop(child: Child): Promise<void> {
  child.stdin.end();
  await waitAtMost(FAREWELL_MS, child.exited);
  await child.stop(TERM_GRACE_MS);
  for (const pipe of [child.stdin, child.stdout, child.stderr]) pipe.destroy();
}
