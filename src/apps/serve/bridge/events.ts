// The event log as a bridge client sees it: tools that poll it, and a follower for notifications.
import { sleep } from '../../../lib/clock.js';
import { errorMessage } from '../../../lib/errors.js';
import type { JsonObject } from '../../../lib/json.js';
import type { EventFilter, StoredEvent } from '../../../store/events.js';
import { defineTool } from '../../../tools/define.js';
import { endingOf, presentRequest, seeRequest } from './approvals.js';
import { type BridgeClient, excerpt, isInScope } from './client.js';
import { type BridgeContext, clampLimit, LIMIT, READS_STORE, reading } from './tool.js';

const USUAL_EVENTS = 20;
const USUAL_WAIT_MS = 30_000;
const MAX_WAIT_MS = 300_000;
const MAX_EVENT_CHARS = 500;
const FOLLOW_BATCH = 200;
const RETRY_MS = 2_000;

const START = {
  after_cursor: {
    type: 'integer',
    default: 0,
    range: [0],
    description: 'Only events after this cursor; 0 is the start of the log',
  },
  session_key: { type: 'string', description: 'Only this conversation' },
} as const;
const ONLY_NEW = {
  type: 'boolean',
  default: false,
  description: 'Pass over what has already happened, in place of after_cursor',
} as const;

export const eventsPoll = defineTool({
  ...READS_STORE,
  name: 'events_poll',
  title: 'Read events',
  description:
    'Reads events after a cursor, oldest first: message, approval_requested and approval_resolved. ' +
    'Pass next_cursor to the next call. Cursors stay valid across restarts.',
  polled: true,
  parameters: {
    type: 'object',
    properties: { ...START, limit: { ...LIMIT, default: USUAL_EVENTS }, only_new: ONLY_NEW },
    required: [],
  },
  plan: ({ after_cursor = 0, session_key, limit = USUAL_EVENTS, only_new }, { client }: BridgeContext) =>
    reading(async () => {
      const feed = new Feed(client, session_key);
      const after = only_new ? await feed.latest() : after_cursor;
      const events = await feed.read(after, clampLimit(limit));
      return { events, next_cursor: events.at(-1)?.cursor ?? after };
    }),
});

export const eventsWait = defineTool({
  ...READS_STORE,
  name: 'events_wait',
  title: 'Wait for an event',
  description:
    "Gives the first event after a cursor, waiting if there is none yet. Pass the event's cursor to the next call.",
  polled: true,
  parameters: {
    type: 'object',
    properties: {
      ...START,
      timeout_ms: { type: 'integer', default: USUAL_WAIT_MS, description: `How long to wait, up to ${MAX_WAIT_MS}` },
      only_new: ONLY_NEW,
    },
    required: [],
  },
  plan: ({ after_cursor = 0, session_key, timeout_ms = USUAL_WAIT_MS, only_new }, { client, signal }: BridgeContext) =>
    reading(async () => {
      const feed = new Feed(client, session_key);
      const after = only_new ? await feed.latest() : after_cursor;
      const timeout = new AbortController();
      const stopTimer = client.host.clock.after(Math.max(0, Math.min(timeout_ms, MAX_WAIT_MS)), () => timeout.abort());
      try {
        return { event: await feed.wait(after, AbortSignal.any([signal, timeout.signal])) };
      } catch (error) {
        if (!timeout.signal.aborted) throw error;
        return { event: null, reason: 'timeout' };
      } finally {
        stopTimer();
      }
    }),
});

type BridgeEvent = JsonObject & { cursor: number };

/** The event log as one client may see it, of one conversation or, without a key, of all. */
class Feed {
  readonly #client: BridgeClient;
  readonly #filter: EventFilter;

  constructor(client: BridgeClient, sessionKey = '') {
    const { may } = client;
    const chats: EventFilter['chats'] = (chat) => ['', chat.sessionKey].includes(sessionKey) && isInScope(client, chat);
    this.#client = client;
    this.#filter = { messagesOnly: !may.seeApprovals, chats: sessionKey || may.someConversations ? chats : undefined };
  }

  latest(): Promise<number> {
    return this.#client.host.store.events.latest(this.#filter);
  }

  async read(after: number, limit: number): Promise<BridgeEvent[]> {
    await this.#client.host.store.approvals.endAbandoned();
    return this.#read(after, limit);
  }

  /** It looks once even if the signal has fired. */
  async wait(after: number, signal: AbortSignal): Promise<BridgeEvent | undefined> {
    return (await whenLogged(this.#client, after, (cursor) => this.#read(cursor, 1), signal))[0];
  }

  async #read(after: number, limit: number): Promise<BridgeEvent[]> {
    const events: BridgeEvent[] = [];
    for (let cursor = after; events.length < limit; ) {
      const wanted = limit - events.length;
      const stored = await this.#client.host.store.events.after(cursor, wanted, this.#filter);
      for (const event of stored) {
        const details = await this.#details(event);
        cursor = event.cursor;
        if (details) events.push({ cursor, type: event.type, session_key: event.sessionKey, ...details });
      }
      if (stored.length < wanted) break;
    }
    return events;
  }

  async #details({ type, subject }: StoredEvent): Promise<JsonObject | undefined> {
    const client = this.#client;
    const { transcripts, approvals } = client.host.store;
    if (type === 'message') {
      const message = await transcripts.get(subject);
      if (!message) return undefined;
      const content = excerpt(client, message.text, MAX_EVENT_CHARS);
      return { role: message.role, content, timestamp: String(message.createdAt / 1000), message_id: subject };
    }
    const request = await seeRequest(client, await approvals.get(subject));
    if (!request) return undefined;
    if (type === 'approval_resolved') return { approval_id: subject, decision: endingOf(request) };
    const { id, ...rest } = presentRequest(client, request);
    return { approval_id: id, ...rest };
  }
}

/** Resolves once it listens. From then until the client leaves, `handle` is given each new message in scope, in order. */
export async function followMessages(
  client: BridgeClient,
  handle: (event: StoredEvent) => Promise<void>,
): Promise<void> {
  const { host, gone } = client;
  const filter: EventFilter = { messagesOnly: true, chats: (chat) => isInScope(client, chat) };
  const read = (after: number): Promise<StoredEvent[]> => host.store.events.after(after, FOLLOW_BATCH, filter);
  let cursor = await host.store.events.head();
  const follow = async (): Promise<void> => {
    while (!gone.aborted) {
      try {
        for (const event of await whenLogged(client, cursor, read, gone)) {
          await handle(event);
          cursor = event.cursor;
        }
      } catch (error) {
        if (!gone.aborted) host.log('error', `bridge: new messages could not be read: ${errorMessage(error)}`);
        await sleep(RETRY_MS, gone, host.clock).catch(() => {});
      }
    }
  };
  void follow();
}

/** Waits for `read` to give something. While nothing is logged, a look costs two look-ups in an index. */
function whenLogged<T>(
  { host }: BridgeClient,
  after: number,
  read: (after: number) => Promise<T[]>,
  signal: AbortSignal,
): Promise<T[]> {
  let cursor = after;
  return host.store.events.until(async () => {
    await host.store.approvals.endAbandoned();
    const head = await host.store.events.head();
    const found = head > cursor ? await read(cursor) : [];
    cursor = Math.max(cursor, head);
    return found.length > 0 ? found : undefined;
  }, signal);
}
