import { SocketModeClient } from '@slack/socket-mode';
import { systemClock } from '../../../lib/clock.js';
import type { Environment, Log } from '../../../lib/runtime.js';
import { dispatcherOver } from '../../../net/dispatcher.js';
import { type Inbound, type Listener, PlatformError } from '../../../types/platform.js';
import { openIntake } from '../intake.js';
import { createLookups } from '../lookups.js';
import { escapeHtml } from '../markup/entities.js';
import { type PlatformOptions, readToken } from '../options.js';
import { stayConnected, untilEnded } from '../reconnect.js';
import { createAttempt, LOOKUP_TIMEOUT_MS, optional } from '../requests.js';
import { classify, SILENT, type SlackClient } from './client.js';
import { type Envelope, readEnvelope, type Workspace } from './events.js';

const APP_TOKEN_SOURCE = 'Basic Information, App-Level Tokens at api.slack.com/apps, where it starts with xapp-';
/** The library's five seconds would take a busy machine for a dead connection. */
const PONG_TIMEOUT_MS = 15_000;
/** For the last acknowledgements and the closing frame to go out. */
const FAREWELL_MS = 1_000;

export async function listen(
  client: SlackClient,
  env: Environment,
  listener: Listener,
  options: PlatformOptions,
  signal: AbortSignal,
): Promise<void> {
  const { log } = options;
  const appToken = readToken(env, 'SLACK_APP_TOKEN', APP_TOKEN_SOURCE);
  const closed = (): PlatformError => new PlatformError('not_sent', 'The connection to Slack ended.');
  const attempt = createAttempt([appToken], (error) => (error ? classify(error, 'SLACK_APP_TOKEN') : closed()));

  const connect = async (connected: (account: string) => void): Promise<void> => {
    const me = await client.call(signal, (web) => web.auth.test());
    const workspace = { id: me.team_id, botUserId: me.user_id, botId: me.bot_id, ...openNames(client, log, signal) };
    const { ended, end } = untilEnded(signal);
    const intake = openIntake(end);
    const over = new AbortController();
    const socket = new SocketModeClient({
      appToken,
      dispatcher: dispatcherOver(options.connect, over.signal, end),
      autoReconnectEnabled: false,
      clientPingTimeout: PONG_TIMEOUT_MS,
      clientOptions: client.webOptions(),
      logger: SILENT,
    });
    socket.on('disconnected', () => end(closed()));
    socket.on('slack_event', (envelope: Envelope) => {
      // Names are looked up side by side, and only the storing waits its turn.
      const reading = optional(log, 'slack: reading an event', readEnvelope(envelope, workspace));
      intake.add(async () => {
        const inbound = await reading;
        const answer = inbound && (await listener.receive(inbound));
        await optional(log, 'slack: acknowledging', envelope.ack());
        if (inbound && answer) void optional(log, 'slack: answering a press', whisper(client, inbound, answer, signal));
      });
    });
    try {
      await attempt(signal, () => Promise.race([ended.then((reason) => Promise.reject(reason)), socket.start()]));
      connected(me.user ?? '');
      throw await ended;
    } finally {
      end(undefined);
      await intake.close();
      void socket.disconnect();
      systemClock.after(FAREWELL_MS, () => over.abort(), { background: true });
    }
  };
  return stayConnected(connect, listener, options, signal);
}

function openNames(
  { call }: SlackClient,
  log: Log,
  signal: AbortSignal,
): Pick<Workspace, 'userNames' | 'channelNames'> {
  return {
    userNames: createLookups(async (user) => {
      const asked = call(signal, (web) => web.users.info({ user }), LOOKUP_TIMEOUT_MS);
      const found = (await optional(log, 'slack: looking up a user', asked))?.user;
      return found?.profile?.display_name || found?.real_name || found?.name;
    }),
    channelNames: createLookups(async (channel) => {
      const asked = call(signal, (web) => web.conversations.info({ channel }), LOOKUP_TIMEOUT_MS);
      return (await optional(log, 'slack: looking up a channel', asked))?.channel?.name;
    }),
  };
}

function whisper({ call }: SlackClient, { room, from }: Inbound, text: string, signal: AbortSignal): Promise<unknown> {
  const where = { channel: room.chatId, thread_ts: room.threadId, user: from.id };
  return call(signal, (web) => web.chat.postEphemeral({ ...where, text: escapeHtml(text) }));
}
