import type { Api } from 'grammy';
import type { Update, UserFromGetMe } from 'grammy/types';
import { sleep } from '../../../lib/clock.js';
import { oneLine } from '../../../lib/text.js';
import type { Listener } from '../../../types/platform.js';
import type { PlatformOptions } from '../options.js';
import { stayConnected } from '../reconnect.js';
import { optional, REQUEST_TIMEOUT_MS } from '../requests.js';
import { isRefusal, type TelegramClient } from './client.js';
import { menuName, readUpdate } from './updates.js';

const POLL_SECONDS = 25;
/** A new poll always ousts the one before it, so after a conflict only one that lasts proves that the rival is gone. */
const PROOF_SECONDS = 3;
/** Keeps a proxy that answers polls at once from causing a busy loop. */
const SHORTEST_EMPTY_POLL_MS = 100;
const LONGEST_ANSWER = 200;
/** By then Telegram has dropped whatever the offset would confirm. */
const OFFSET_LIFE_MS = 24 * 60 * 60 * 1000;

/**
 * Telegram offers an update until a later poll names a higher offset, so no offset is kept on disk. A kept one could
 * skip messages: ids start anew at random with another token, and after a quiet week.
 */
export function poll(
  client: TelegramClient,
  listener: Listener,
  options: PlatformOptions,
  signal: AbortSignal,
): Promise<void> {
  const { clock, log } = options;
  const names = listener.commands.map(({ name }) => name);
  let next: { offset: number; at: number } | undefined;
  let contested = false;

  const aside = (what: string, work: (api: Api) => Promise<unknown>): void =>
    void optional(log, `telegram: ${what}`, client.call(signal, work));

  const ask = async (api: Api, timeout: number): Promise<Update[]> => {
    const offset = next && clock.now() - next.at < OFFSET_LIFE_MS ? next.offset : undefined;
    try {
      return await api.getUpdates({ offset, timeout, allowed_updates: ['message', 'callback_query'] });
    } catch (error) {
      contested = isRefusal(error, /^Conflict/i);
      if (!isRefusal(error, /webhook is active/i)) throw error;
      log('warning', 'telegram: removing the webhook of this bot, since it rules out polling');
      await api.deleteWebhook();
      return [];
    }
  };

  const store = async (update: Update, me: UserFromGetMe): Promise<void> => {
    const inbound = await optional(log, 'telegram: reading an update', (async () => readUpdate(update, me, names))());
    const answer = inbound && (await listener.receive(inbound));
    next = { offset: update.update_id + 1, at: clock.now() };
    const query = update.callback_query;
    if (query === undefined) return;
    const text = answer && oneLine(answer, LONGEST_ANSWER);
    aside('answering a press', (api) => api.answerCallbackQuery(query.id, { text }));
  };

  const connect = async (connected: (account: string) => void): Promise<void> => {
    const me = await client.call(signal, (api) => api.getMe());
    aside('listing commands', (api) => api.setMyCommands(menuOf(listener)));
    for (let seconds = contested ? PROOF_SECONDS : 0; ; seconds = POLL_SECONDS) {
      const startedAt = performance.now();
      const updates = await client.call(signal, (api) => ask(api, seconds), seconds * 1000 + REQUEST_TIMEOUT_MS);
      connected(`@${me.username}`);
      for (const update of updates) await store(update, me);
      if (updates.length > 0 || seconds === 0) continue;
      const earlyMs = startedAt + SHORTEST_EMPTY_POLL_MS - performance.now();
      if (earlyMs > 0) await sleep(earlyMs, signal);
    }
  };
  return stayConnected(connect, listener, options, signal);
}

function menuOf({ commands }: Listener): { command: string; description: string }[] {
  return commands.map(({ name, description }) => ({ command: menuName(name), description }));
}
