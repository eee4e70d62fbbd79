// Finds the stored conversation that someone wants to go on with, and what they typed in it.
import { PosternError } from '../lib/errors.js';
import type { ConversationInfo, Conversations } from '../store/conversations.js';
import type { Message } from '../types/model.js';

/** Opens a message by which postern tells the model of an undo. */
export const FILES_NOTE = '[A note from postern.';

/** What the user typed, if this is a message of theirs. */
export function typedText(message: Message): string[] {
  const [first] = message.role === 'user' ? message.content : [];
  return first?.type === 'text' && !first.text.startsWith(FILES_NOTE) ? [first.text] : [];
}

type Stored = { readonly store: { readonly conversations: Conversations } };
type Here = Stored & { readonly workspace: string; owner(): { id: string } };

/** By id, the start of one, a title, or `latest`. */
export async function findConversation({ store }: Stored, wanted: string): Promise<ConversationInfo> {
  const filter = wanted === 'latest' ? { limit: 1 } : { idOrTitle: wanted, limit: 2 };
  const [found, other] = wanted === '' ? [] : await store.conversations.list(filter);
  if (found && !other) return found;
  const problem = found ? `More than one conversation matches "${wanted}"` : `There is no conversation "${wanted}"`;
  throw new PosternError('no_conversation', `${problem}. See their ids with: postern sessions list`);
}

/** Newest first. A gateway or a job that runs in the same folder holds other people's words, and is left out. */
export function ownConversationsHere({ store, workspace, owner }: Here, limit: number): Promise<ConversationInfo[]> {
  return store.conversations.list({ workspace, principal: owner().id, limit });
}

export async function latestConversationHere(here: Here): Promise<ConversationInfo> {
  const [found] = await ownConversationsHere(here, 1);
  if (found) return found;
  throw new PosternError(
    'no_conversation',
    `There is no conversation to continue in ${here.workspace}. Leave out --continue, or see: postern sessions list`,
  );
}
