import { Agent, type Dispatcher } from 'undici';
import type { Connect } from '../lib/runtime.js';

/** For a library whose WebSocket is undici's. undici hides why a connection failed, so `failed` is told. */
export function dispatcherOver(connect: Connect, signal: AbortSignal, failed: (error: unknown) => void): Dispatcher {
  return new Agent({
    connect({ protocol, host, hostname }, done): void {
      connect(new URL(`${protocol}//${host ?? hostname}`), signal).then(
        (socket) => done(null, socket),
        (error: Error) => {
          failed(error);
          done(error, null);
        },
      );
    },
  });
}
