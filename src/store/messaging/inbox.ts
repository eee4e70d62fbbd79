import type { Clock } from '../../lib/clock.js';
import { PosternError } from '../../lib/errors.js';
import type { InboundMessage, PlatformName } from '../../types/platform.js';
import type { Sealed, SealedDatabase } from '../seals.js';
import { equations, selection } from '../seals.js';
import { countMessages } from '../transcripts.js';
import { type Lease, leaseLock } from './leases.js';

export interface Received {
  readonly id: string;
  readonly message: InboundMessage;
  readonly receivedAt: number;
  /** For a message whose turn was cut short: how often it was begun, and where in which conversation. */
  readonly begun?: { readonly attempts: number; readonly conversationId: string; readonly place: number };
}

/** One arrival of a message, over the connection that `lease` stands for. */
export interface Arrival {
  readonly id: string;
  readonly lease: Lease;
}

/** Messages from the platforms. Once one is done its text is dropped, and its id stays to recognise a redelivery. */
export interface Inbox {
  /**
   * False for an id that another arrival has brought, so it can be repeated. Without `message`, only the id is kept.
   * Rejects once the lease has passed on, since its new holder may have read the inbox already.
   */
  add(platform: PlatformName, id: string, arrival: Arrival, message?: InboundMessage): Promise<boolean>;
  /** Undefined once it is done. */
  get(id: string): Promise<Received | undefined>;
  /** Oldest first. */
  open(platform: PlatformName): Promise<Received[]>;
  /** Records that a turn starts, at `place` or else the conversation's end. False unless `lease` still holds. */
  begin(id: string, lease: Lease, conversationId: string, place?: number): Promise<boolean>;
  finish(id: string): Promise<void>;
  waiting(): Promise<number>;
  /** Undefined where the cursor was another bot's. */
  cursor(platform: PlatformName, bot: string): Promise<string | undefined>;
  saveCursor(platform: PlatformName, bot: string, value: string): Promise<void>;
  prune(before: number): Promise<void>;
}

type Row = Sealed<NonNullable<Received['begun']> & { id: string; platform: string; body: string; createdAt: number }>;

export function inboxTable(database: SealedDatabase, clock: Clock): Inbox {
  const open = async (asked: { id: string } | { platform: PlatformName }): Promise<Received[]> => {
    const select = `SELECT ${selection('inbox')} FROM inbox WHERE done = 0 AND ${equations(asked)} ORDER BY seq`;
    const rows = database.genuine('inbox', asked, await database.all<Row>(select, ...Object.values(asked)));
    return rows
      .filter(({ body }) => body !== null)
      .map(({ id, body, createdAt, attempts, conversationId, place }) => ({
        id,
        receivedAt: createdAt,
        message: JSON.parse(body) as InboundMessage,
        ...(attempts > 0 && { begun: { attempts, conversationId, place } }),
      }));
  };
  return {
    add: (platform, id, { id: holder, lease }, message) =>
      database.transaction(leaseLock(lease.name), async (sql) => {
        if ((await sql.all('SELECT 1 FROM leases WHERE holder = ?', lease.holder)).length === 0)
          throw new PosternError('lease_lost', 'Another gateway has taken over.');
        const row = { id, platform, holder, body: message ? JSON.stringify(message) : null, done: message ? 0 : 1 };
        const unbegun = { attempts: 0, conversationId: null, place: null, createdAt: clock.now() };
        const ifRepeated = 'ON CONFLICT (id) DO UPDATE SET done = inbox.done WHERE inbox.holder = excluded.holder';
        return (await sql.insert('inbox', { ...row, ...unbegun }, ifRepeated)) > 0;
      }),
    get: async (id) => (await open({ id }))[0],
    open: (platform) => open({ platform }),
    begin: (id, { holder }, conversationId, place) =>
      database.transaction(`inbox ${id}`, async (sql) => {
        const [row] = await sql.all<{ attempts: number }>(
          'SELECT attempts FROM inbox WHERE id = ? AND done = 0 AND EXISTS (SELECT 1 FROM leases WHERE holder = ?)',
          id,
          holder,
        );
        if (!row) return false;
        const begun = { holder, conversationId, place: place ?? (await countMessages(sql, conversationId)) };
        return sql.update('inbox', { id, attempts: row.attempts, done: 0 }, { ...begun, attempts: row.attempts + 1 });
      }),
    // Without its seal, not even someone who knows the text can open it again.
    finish: async (id) =>
      void (await database.run('UPDATE inbox SET done = 1, body = NULL, seal = NULL WHERE id = ?', id)),
    waiting: async () =>
      (await database.all<{ count: number }>('SELECT COUNT(*) AS count FROM inbox WHERE done = 0'))[0]?.count ?? 0,
    async cursor(platform, bot) {
      const select = 'SELECT value, seal FROM cursors WHERE platform = ? AND bot = ?';
      const rows = await database.all<Sealed<{ value: string }>>(select, platform, bot);
      return database.genuine('cursors', { platform, bot }, rows)[0]?.value;
    },
    async saveCursor(platform, bot, value) {
      await database.insert(
        'cursors',
        { platform, bot, value },
        'ON CONFLICT (platform) DO UPDATE SET bot = excluded.bot, value = excluded.value, seal = excluded.seal',
      );
    },
    prune: async (before) => void (await database.run('DELETE FROM inbox WHERE done = 1 AND created_at < ?', before)),
  };
}
