import { PosternError } from '../lib/errors.js';
import type { ConversationInfo } from '../store/conversations.js';
import type { Store } from '../store/index.js';

/** By id, the start of one, a title, or `latest`. */
export async function findConversation(
  { store }: { store: Store; workspace: string; owner(): { id: string } },
  wanted: string,
): Promise<ConversationInfo> {
  const filter = wanted === 'latest' ? { limit: 1 } : { idOrTitle: wanted, limit: 2 };
  const [found, other] = wanted === '' ? [] : await store.conversations.list(filter);
  if (found && !other) return found;
  const problem = found ? `More than one conversation matches "${wanted}"` : `There is no conversation "${wanted}"`;
  throw new PosternError('no_conversation', `${problem}. See their ids with: postern sessions list`);
}

/** Newest first. A gateway or a job that runs in the same folder holds other people's words, and is left out. */
export function ownConversationsHere(
  { store, workspace, owner }: { store: Store; workspace: string; owner(): { id: string } },
  limit: number,
): Promise<ConversationInfo[]> {
  return store.conversations.list({ workspace, principal: owner().id, limit });
}

export async function latestConversationHere(host: {
  store: Store;
  workspace: string;
  owner(): { id: string };
}): Promise<ConversationInfo> {
  const [found] = await ownConversationsHere(host, 1);
  if (found) return found;
  throw new PosternError(
    'no_conversation',
    `There is no conversation to continue in ${host.workspace}. Leave out --continue, or see: postern sessions list`,
  );
}
