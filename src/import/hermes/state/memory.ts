import { join } from 'node:path';
import { readTextIfPresent } from '../../../lib/files.js';
import type { Home } from '../../../lib/home.js';
import type { Redactor } from '../../../lib/runtime.js';
import { counted } from '../../../lib/text.js';
import type { Store } from '../../../store/index.js';
import { whyUnsafe } from '../../../tools/memory/plan.js';
import type { Part } from './part.js';

const FILES = [
  ['memory', 'MEMORY.md'],
  ['user', 'USER.md'],
] as const;
/** The most that the config can allow. */
const MAX_CHARS = 100_000;

/** Hermes has one memory for everybody, and here each person has their own. So each of `owners` gets a copy. */
export async function memoryParts(
  hermes: Home,
  store: Store | undefined,
  owners: readonly string[],
  redactor: Redactor,
): Promise<Part[]> {
  const parts: Part[] = [];
  for (const [kind, name] of FILES) {
    const text = (await readTextIfPresent(join(hermes.root, 'memories', name))) ?? '';
    const { entries, notes } = readEntries(name, text, redactor);
    const lacking: string[] = [];
    for (const principal of owners) {
      const present = (await store?.notes.get({ principal, kind })) ?? [];
      if (entries.some((entry) => !present.includes(entry))) lacking.push(principal);
    }
    const save = async (into: Store): Promise<void> => {
      for (const principal of lacking)
        await into.notes.update({ principal, kind }, (old = []) => [...new Set([...old, ...entries])]);
    };
    if (lacking.length > 0)
      parts.push({ text: `${name}: ${counted(entries.length, 'note')}, for ${lacking.join(', ')}`, save });
    parts.push(...notes.map((note) => ({ text: note })));
  }
  return parts;
}

function readEntries(name: string, text: string, redactor: Redactor): { entries: string[]; notes: string[] } {
  const refused = (why: string) => ({ entries: [], notes: [`${name} is not brought: it ${why}`] });
  if (text.length > MAX_CHARS) return refused(`is over ${MAX_CHARS} characters`);
  const written = text.split(/^§$/m).flatMap((entry) => entry.replace(/\s+/g, ' ').trim() || []);
  const judged = written.map((entry) => ({ entry, why: whyUnsafe(entry, redactor) }));
  const entries = judged.filter(({ why }) => !why).map(({ entry }) => entry);
  const notes = judged.flatMap(({ why }, at) => (why ? `note ${at + 1} of ${name} is not brought: it ${why}` : []));
  const together = whyUnsafe(entries.join('\n'), redactor);
  return together ? refused(together) : { entries, notes };
}
