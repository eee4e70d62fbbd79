// Incoming messages, kept until they are answered.
import type { Clock } from '../../lib/clock.js';
import { PosternError } from '../../lib/errors.js';
import type { InboundMessage, PlatformName } from '../../types/platform.js';
import { leaseLock, type NamedLease } from '../leases.js';
import type { Signed, SignedDatabase } from '../signatures.js';
import { equations, selection } from '../signatures.js';
import { countMessages } from '../transcripts.js';

export interface Received {
  readonly id: string;
  readonly message: InboundMessage;
  readonly receivedAt: number;
  /** For a message whose turn was cut short: how often it was begun, and where in which conversation. */
  readonly begun?: { readonly attempts: number; readonly conversationId: string; readonly position: number };
}

/** One arrival of a message, over the connection that `lease` stands for. */
export interface Arrival {
  readonly id: string;
  readonly lease: NamedLease;
}

/** Messages from the platforms. Once one is done its text is dropped, and its id stays to recognise a redelivery. */
export interface Inbox {
  /**
   * False for an id that another arrival has brought, so it can be repeated. Without `message`, only the id is kept.
   * Rejects once the lease has passed on, since its new owner may have read the inbox already.
   */
  add(platform: PlatformName, id: string, arrival: Arrival, message?: InboundMessage): Promise<boolean>;
  /** Undefined once it is done. */
  get(id: string): Promise<Received | undefined>;
  /** Oldest first. */
  open(platform: PlatformName): Promise<Received[]>;
  /** Records that a turn starts, at `position` or else the conversation's end. False unless `lease` still holds. */
  begin(id: string, lease: NamedLease, conversationId: string, position?: number): Promise<boolean>;
  finish(id: string): Promise<void>;
  waiting(): Promise<number>;
  /** Undefined where the cursor was another bot's. */
  cursor(platform: PlatformName, bot: string): Promise<string | undefined>;
  saveCursor(platform: PlatformName, bot: string, value: string): Promise<void>;
  prune(before: number): Promise<void>;
}

type Row = Signed<NonNullable<Received['begun']> & { id: string; platform: string; body: string; createdAt: number }>;

export function inboxTable(database: SignedDatabase, clock: Clock): Inbox {
  const open = async (asked: { id: string } | { platform: PlatformName }): Promise<Received[]> => {
    const select = `SELECT ${selection('inbox')} FROM inbox WHERE done = 0 AND ${equations(asked)} ORDER BY seq`;
    const rows = database.genuine('inbox', asked, await database.all<Row>(select, ...Object.values(asked)));
    return rows
      .filter(({ body }) => body !== null)
      .map(({ id, body, createdAt, attempts, conversationId, position }) => ({
        id,
        receivedAt: createdAt,
        message: JSON.parse(body) as InboundMessage,
        ...(attempts > 0 && { begun: { attempts, conversationId, position } }),
      }));
  };
  return {
    add: (platform, id, { id: owner, lease }, message) =>
      database.transaction(leaseLock(lease.name), async (sql) => {
        if ((await sql.all('SELECT 1 FROM leases WHERE holder = ?', lease.owner)).length === 0)
          throw new PosternError('lease_lost', 'Another gateway has taken over.');
        const row = { id, platform, owner, body: message ? JSON.stringify(message) : null, done: message ? 0 : 1 };
        const unbegun = { attempts: 0, conversationId: null, position: null, createdAt: clock.now() };
        const ifRepeated = 'ON CONFLICT (id) DO UPDATE SET done = inbox.done WHERE inbox.holder = excluded.holder';
        return (await sql.insert('inbox', { ...row, ...unbegun }, ifRepeated)) > 0;
      }),
    get: async (id) => (await open({ id }))[0],
    open: (platform) => open({ platform }),
    begin: (id, { owner }, conversationId, position) =>
      database.transaction(`inbox ${id}`, async (sql) => {
        const [row] = await sql.all<{ attempts: number }>(
          'SELECT attempts FROM inbox WHERE id = ? AND done = 0 AND EXISTS (SELECT 1 FROM leases WHERE holder = ?)',
          id,
          owner,
        );
        if (!row) return false;
        const begun = { owner, conversationId, position: position ?? (await countMessages(sql, conversationId)) };
        return sql.update('inbox', { id, attempts: row.attempts, done: 0 }, { ...begun, attempts: row.attempts + 1 });
      }),
    // Without its signature, not even someone who knows the text can open it again.
    finish: async (id) =>
      void (await database.run('UPDATE inbox SET done = 1, body = NULL, seal = NULL WHERE id = ?', id)),
    waiting: async () =>
      (await database.all<{ count: number }>('SELECT COUNT(*) AS count FROM inbox WHERE done = 0'))[0]?.count ?? 0,
    async cursor(platform, bot) {
      const select = 'SELECT value, seal AS signature FROM cursors WHERE platform = ? AND bot = ?';
      const rows = await database.all<Signed<{ value: string }>>(select, platform, bot);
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
