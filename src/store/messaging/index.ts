import type { Clock } from '../../lib/clock.js';
import type { Holds } from '../holds.js';
import type { SealedDatabase } from '../seals.js';
import { type Chats, chatTable } from './chats.js';
import { type Directory, directoryTable } from './directory.js';
import { type Inbox, inboxTable } from './inbox.js';
import { type Leases, leaseTable } from './leases.js';
import { type Outbox, outboxTable } from './outbox.js';
import { type Pairings, pairingTable } from './pairings.js';

export interface MessagingStore {
  readonly chats: Chats;
  readonly directory: Directory;
  readonly pairings: Pairings;
  readonly inbox: Inbox;
  readonly outbox: Outbox;
  readonly leases: Leases;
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
