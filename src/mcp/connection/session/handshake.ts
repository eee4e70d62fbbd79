import { withinTime } from '../../../lib/deadline.js';
import { errorCode, PosternError } from '../../../lib/errors.js';
import type { Greeting } from '../revisions.js';
import type { ConnectionOptions } from '../types.js';
import { Peer, type PeerSetup } from './peer.js';

const LOCAL_PROBE_MS = 3000;
/** The server is there and did not take this greeting. */
const REFUSALS = ['server_error', 'http_error', 'protocol_error', 'probe_ignored'];

/** Tries each greeting in turn on the same link. If none is taken, the answer to `initialize` says most. */
export async function shakeHands(
  setup: PeerSetup,
  greetings: readonly Greeting[],
  { clock, server }: Pick<ConnectionOptions<unknown>, 'clock' | 'server'>,
  signal: AbortSignal,
): Promise<Peer> {
  // HTTP servers hardly ever leave a request unanswered, but often start cold, and haste would settle for the old era.
  const probeMs = setup.link.transport === 'stdio' ? LOCAL_PROBE_MS : server.connectTimeoutMs / 2;
  const refusals = new Map<Greeting, unknown>();
  for (const greeting of greetings) {
    if (greeting === 'discover' && refusals.has('probe') && errorCode(refusals.get('probe')) !== 'probe_ignored') break;
    const peer = new Peer(setup, greeting);
    try {
      if (greeting !== 'probe') await peer.greet(signal);
      else {
        const error = (): Error => new PosternError('probe_ignored', 'no answer to server/discover.');
        await withinTime({ clock, ms: probeMs, signal, error }, (limited) => peer.greet(limited));
      }
      return peer;
    } catch (error) {
      const hungUp = greeting === 'probe' && setup.link.transport === 'http' && errorCode(error) === 'connection_lost';
      if (hungUp || REFUSALS.includes(errorCode(error) ?? '')) refusals.set(greeting, error);
      else throw refusals.get('initialize') ?? error;
    }
  }
  throw refusals.get('initialize') ?? refusals.get('discover');
}
