import type { Clock } from '../../lib/clock.js';
import type { Heartbeat } from '../leases.js';
import type { SignedDatabase } from '../signatures.js';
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

export function messagingTables(database: SignedDatabase, clock: Clock, heartbeat: Heartbeat): MessagingStore {
  return {
    chats: chatTable(database, clock),
    directory: directoryTable(database),
    pairings: pairingTable(database, clock),
    inbox: inboxTable(database, clock),
    outbox: outboxTable(database, clock, heartbeat),
    leases: leaseTable(database, clock, heartbeat),
  };
}
