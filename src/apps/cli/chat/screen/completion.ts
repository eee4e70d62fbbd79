import { readdir } from 'node:fs/promises';
import { resolve } from 'node:path';
import type { AutocompleteItem, AutocompleteProvider } from '@mariozechner/pi-tui';
import { expandTilde } from '../../../../lib/home.js';
import { oneLine, visible } from '../../../../lib/text.js';

const MAX_SUGGESTIONS = 50;
/** A slash command at the very start, or an `@` word anywhere, up to the cursor. */
const WORD = /(?:^\/[^\s/]*|(?<=^|\s)@(?:"[^"]*|[^\s"]*))$/;

export interface CompletionSources {
  commands(): readonly { name: string; help: string }[];
  readonly workspace: string;
  readonly userHome: string;
}

/** Only by prefix, and not once a word is whole: Enter takes the first suggestion, and must never run a guess. */
export function completion(sources: CompletionSources): AutocompleteProvider {
  const wordAt = (lines: string[], row: number, column: number): string | undefined => {
    const word = WORD.exec(lines[row]?.slice(0, column) ?? '')?.[0];
    return row > 0 && word?.startsWith('/') ? undefined : word;
  };
  return {
    async getSuggestions(lines, row, column) {
      const prefix = wordAt(lines, row, column);
      if (prefix === undefined) return null;
      const items = prefix.startsWith('/') ? commandsFor(prefix, sources) : await filesFor(prefix, sources);
      if (items.length === 0 || items.some(({ value }) => value === `${prefix} `)) return null;
      return { prefix, items: items.slice(0, MAX_SUGGESTIONS) };
    },
    applyCompletion(lines, row, column, item, prefix) {
      // Typing can outrun the list.
      if (wordAt(lines, row, column) !== prefix) return { lines, cursorLine: row, cursorCol: column };
      const line = lines[row] ?? '';
      const start = line.slice(0, column - prefix.length) + item.value;
      return { lines: lines.with(row, start + line.slice(column)), cursorLine: row, cursorCol: start.length };
    },
  };
}

function commandsFor(prefix: string, { commands }: CompletionSources): AutocompleteItem[] {
  return commands()
    .filter(({ name }) => `/${name}`.startsWith(prefix) && visible(name) === name)
    .map(({ name, help }) => ({ value: `/${name} `, label: `/${name}`, description: oneLine(visible(help), 80) }));
}

async function filesFor(prefix: string, { workspace, userHome }: CompletionSources): Promise<AutocompleteItem[]> {
  const typed = prefix.replace(/^@"?/, '');
  const folder = typed.slice(0, typed.lastIndexOf('/') + 1);
  const start = typed.slice(folder.length).toLowerCase();
  const entries = await readdir(resolve(workspace, expandTilde(folder, userHome)), { withFileTypes: true }).catch(
    () => [],
  );
  return entries
    .filter(({ name }) => name.toLowerCase().startsWith(start) && (start !== '' || !name.startsWith('.')))
    .filter(({ name }) => visible(name) === name && !/["\n\t]/.test(name))
    .map((entry) => {
      const label = entry.isDirectory() ? `${entry.name}/` : entry.name;
      const quote = /\s/.test(folder + label) ? '"' : '';
      return { label, value: `@${quote}${folder}${label}${entry.isDirectory() ? '' : `${quote} `}` };
    });
}
