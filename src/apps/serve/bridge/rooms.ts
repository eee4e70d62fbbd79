import { errorMessage, PosternError } from '../../../lib/errors.js';
import { oneLine } from '../../../lib/text.js';
import { chatOf } from '../../../messaging/chats.js';
import { resolveTarget } from '../../../messaging/targets.js';
import type { Directory, DirectoryEntry } from '../../../store/messaging/directory.js';
import { type Destination, targetOf } from '../../../types/sending.js';
import { chatsInScope, isInScope, type Visit } from './client.js';

/** Where this client can send to: the directory's rooms, and those known only from a conversation. */
export async function roomsInScope(visit: Visit): Promise<DirectoryEntry[]> {
  const rooms = new Map<string, DirectoryEntry>();
  for (const chat of (await chatsInScope(visit)).reverse()) {
    const { platform, chatId, threadId, chatType: type, chatName, userName } = chat;
    const [target, name] = [targetOf(chat), chatName || (type === 'dm' ? userName : '')];
    rooms.set(target, { platform, chatId, threadId, type, name, target, workspace: '', server: '' });
  }
  for (const entry of await visit.host.store.directory.list()) {
    const known = rooms.get(entry.target);
    if (known || isInScope(visit, chatOf(entry.platform, entry)))
      rooms.set(entry.target, { ...entry, name: entry.name || (known?.name ?? '') });
  }
  return [...rooms.values()].sort((a, b) => a.platform.localeCompare(b.platform) || a.name.localeCompare(b.name));
}

/** For a client with a narrow scope, names are looked up among its own rooms, and every failure reads the same. */
export async function resolveInScope(visit: Visit, target: string): Promise<Destination> {
  const { host, may } = visit;
  const directory: Directory = {
    add: host.store.directory.add,
    list: async (platform) => (await roomsInScope(visit)).filter((room) => room.platform === platform),
  };
  const resolving = resolveTarget({ ...(await host.engine()).targets, directory }, target);
  if (!may.someConversations) return resolving;
  const to = await resolving.catch((error: unknown) => host.log('info', `bridge: ${errorMessage(error)}`));
  const address = to && targetOf(to);
  if (to && address) {
    if (may.conversation(address) || (await roomsInScope(visit)).some((room) => room.target === address)) return to;
  }
  throw new PosternError('unknown_target', `Cannot send to ${oneLine(target, 80)}. Use a target from channels_list.`);
}
