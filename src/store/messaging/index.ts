import type { Clock } from '../../core/clock.js';
import type { Holds } from '../holds.js';
import type { SealedDatabase } from '../seals.js';
import { CHAT_TABLES, type Chats, chatTable } from './chats.js';
import { DIRECTORY_TABLES, type Directory, directoryTable } from './directory.js';
import { type Inbox, inboxTable, inboxTables } from './inbox.js';
import { LEASE_TABLES, type Leases, leaseTable } from './leases.js';
import { type Outbox, outboxTable, outboxTables } from './outbox.js';
import { PAIRING_TABLES, type Pairings, pairingTable } from './pairings.js';

export interface MessagingStore {
  readonly chats: Chats;
  readonly directory: Directory;
  readonly pairings: Pairings;
  readonly inbox: Inbox;
  readonly outbox: Outbox;
  readonly leases: Leases;
}

export function messagingSchema(serialKey: string): string[] {
  return [
    ...CHAT_TABLES,
    ...DIRECTORY_TABLES,
    ...PAIRING_TABLES,
    ...LEASE_TABLES,
    ...inboxTables(serialKey),
    ...outboxTables(serialKey),
  ];
}

export function messagingTables(database: SealedDatabase, clock: Clock, holds: Holds): MessagingStore {
  return {
    chats: chatTable(database, clock),
    directory: directoryTable(database),
    pairings: pairingTable(database, clock),
    inbox: inboxTable(database, clock),
    outbox: outboxTable(database, clock, holds),
    leases: leaseTable(database, clock, holds),
  };
}
