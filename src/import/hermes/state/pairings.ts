import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import type { Home } from '../../../lib/home.js';
import { asObject } from '../../../lib/json.js';
import { counted, oneLine } from '../../../lib/text.js';
import type { Store } from '../../../store/index.js';
import type { Pairing } from '../../../store/messaging/pairings.js';
import { isPlatformName } from '../../../types/platform.js';
import { idText, instantOf, type Part, readJsonFile } from './part.js';

/** Hermes has moved the folder, and reads both. */
const FOLDERS = ['pairing', 'platforms/pairing'];

/** Approved users only: a pending code would expire within the hour. */
export async function pairingParts(hermes: Home, store: Store | undefined): Promise<Part[]> {
  const found = new Map<string, Pairing>();
  const notes: Part[] = [];
  for (const folder of FOLDERS.map((name) => join(hermes.root, name))) {
    for (const name of (await readdir(folder).catch(() => [])).sort()) {
      const [, platform] = /^(.+)-approved\.json$/.exec(name) ?? [];
      const users = platform ? Object.entries(asObject(await readJsonFile(join(folder, name)))) : [];
      if (!platform || users.length === 0) continue;
      if (!isPlatformName(platform)) {
        notes.push({ text: `pairings on ${platform} are not brought: postern has no such platform` });
        continue;
      }
      for (const [userId, details] of users) {
        if (await store?.pairings.has(platform, userId)) continue;
        const { user_name, approved_at } = asObject(details);
        const approvedAt = instantOf(approved_at) ?? Date.now();
        found.set(`${platform}:${userId}`, { platform, userId, userName: oneLine(idText(user_name), 100), approvedAt });
      }
    }
  }
  if (found.size === 0) return notes;
  const people = [...found].map(([who, { userName }]) => (userName ? `${who} (${userName})` : who));
  const save = async (into: Store): Promise<void> => {
    for (const pairing of found.values()) await into.pairings.add(pairing);
  };
  return [{ text: `${counted(found.size, 'pairing')}, as guests: ${people.join(', ')}`, save }, ...notes];
}
