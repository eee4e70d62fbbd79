import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Clock } from '../lib/clock.js';

const READY_LIMIT_MS = 2_000;
const HEADERS = { 'content-type': 'text/plain', 'cache-control': 'no-store' };

/** Answers `/healthz`, to anyone and with nothing but "ok". False for any other request. */
export function answerHealthCheck(request: IncomingMessage, response: ServerResponse): boolean {
  if (!asksFor('/healthz', request)) return false;
  response.writeHead(200, HEADERS).end('ok\n');
  return true;
}

/** The same for `/readyz`, which is 503 unless `probe` succeeds soon. Requests share a probe, since they need no token. */
export function readinessCheck(probe: () => Promise<void>, clock: Clock): typeof answerHealthCheck {
  let verdict: Promise<boolean> | undefined;
  const begin = (): Promise<boolean> =>
    new Promise((resolve) => {
      const cancel = clock.after(READY_LIMIT_MS, () => resolve(false));
      probe()
        .then(
          () => resolve(true),
          () => resolve(false),
        )
        .finally(() => {
          cancel();
          verdict = undefined;
        });
    });
  return (request, response) => {
    if (!asksFor('/readyz', request)) return false;
    verdict ??= begin();
    void verdict.then((isReady) => response.writeHead(isReady ? 200 : 503, HEADERS).end(isReady ? 'ok\n' : 'away\n'));
    return true;
  };
}

function asksFor(path: string, { method, url = '' }: IncomingMessage): boolean {
  return (method === 'GET' || method === 'HEAD') && url.split('?')[0] === path;
}
