// Things that are opened for their first user and closed after their last.
import { PosternError } from './errors.js';
import { once } from './once.js';

interface Closable {
  close(): Promise<void>;
}

export interface Shared<T> {
  /** `release` may be called twice, and counts once. */
  use(key: string): Promise<{ value: T; release(): Promise<void> }>;
  /** Closes all, whoever still uses them. */
  close(): Promise<void>;
}

type Entry<T> = { users: number; opening: Promise<T>; close(): Promise<void> };

export function shareByKey<T extends Closable>(open: (key: string) => Promise<T>): Shared<T> {
  const entries = new Map<string, Entry<T>>();
  let isClosed = false;

  const begin = (key: string, earlier?: Entry<T>): Entry<T> => {
    // The earlier one may still have a port or a lock that the new one wants.
    const opening = earlier ? Promise.allSettled([earlier.close()]).then(() => open(key)) : open(key);
    const close = once(async () => {
      try {
        await (await opening.catch(() => undefined))?.close();
      } finally {
        if (entries.get(key) === entry) entries.delete(key);
      }
    });
    const entry = { users: 0, opening, close };
    entries.set(key, entry);
    return entry;
  };

  return {
    async use(key) {
      if (isClosed) throw new PosternError('closed', `${key} cannot be opened, since postern has been closed.`);
      const known = entries.get(key);
      const entry = known?.users ? known : begin(key, known);
      entry.users++;
      const release = once(async () => {
        if (--entry.users === 0) await entry.close();
      });
      try {
        return { value: await entry.opening, release };
      } catch (error) {
        await release();
        throw error;
      }
    },
    async close() {
      isClosed = true;
      await Promise.allSettled([...entries.values()].map((entry) => entry.close()));
    },
  };
}
