// Edits the home's .env.
import { join } from 'node:path';
import { PosternError } from '../lib/errors.js';
import { writeAtomic } from '../lib/files.js';
import type { Home } from '../lib/home.js';
import { withLock } from '../lib/lock.js';
import { parseEnvFile, quoteEnvValue } from './dotenv.js';
import { readForEditing } from './encoding.js';

const PRIVATE_FILES = [
  '.env',
  '.env.*',
  'auth.json*',
  'mcp-tokens/',
  'mcp-installs/',
  'state.db*',
  'logs/',
  'cache/',
  'attachments/',
  'media/',
  'mcp-homes/',
  'sandboxes/',
  'local/',
];

/** Sets variables in the home's `.env`, or removes those given as undefined. Other lines stay as they are. */
export async function editEnvFile(home: Home, changes: Readonly<Record<string, string | undefined>>): Promise<void> {
  for (const [name, value] of Object.entries(changes)) {
    if (!/^[A-Za-z_]\w*$/.test(name)) {
      throw new PosternError('usage', `"${name}" cannot name a variable: use letters, digits and _.`);
    }
    if (value?.includes('\0')) throw new PosternError('usage', `The value of ${name} holds a NUL character.`);
  }
  await withLock(home.envFile, async () => {
    const { text: before, encode } = await readForEditing(home.envFile);
    const after = Object.entries(changes).reduce((text, [name, value]) => assign(text, name, value), before);
    if (after === before) return;
    const { values } = parseEnvFile(after);
    if (Object.entries(changes).some(([name, value]) => value !== undefined && values[name] !== value)) {
      throw new PosternError(
        'config_uneditable',
        `${home.envFile} has a quote that is never closed. Close it and retry.`,
      );
    }
    await ignoreSecrets(home);
    await writeAtomic(home.envFile, encode(after), 0o600);
  });
}

function assign(text: string, name: string, value: string | undefined): string {
  const existing = parseEnvFile(text).assignments.filter((assignment) => assignment.name === name);
  if (existing.length === 0 && value !== undefined) return withLines(text, [`${name}=${quoteEnvValue(value)}`]);
  return existing.reduceRight((result, { lines, written }) => {
    if (value === undefined) return result.slice(0, lines[0]) + result.slice(lines[1]);
    const rest = result.slice(written[1]);
    return result.slice(0, written[0]) + quoteEnvValue(value) + (rest.startsWith('#') ? ' ' : '') + rest;
  }, text);
}

/** Keeps secrets and records out of a repository that the home is part of, as with dotfiles. */
export async function ignoreSecrets(home: Home): Promise<void> {
  const file = join(home.root, '.gitignore');
  await withLock(file, async () => {
    const { text, encode } = await readForEditing(file);
    const present = text.split('\n').map((line) => line.trim());
    const missing = PRIVATE_FILES.filter((pattern) => !present.includes(pattern));
    if (missing.length > 0) await writeAtomic(file, encode(withLines(text, missing)));
  });
}

function withLines(text: string, lines: readonly string[]): string {
  const lineEnd = text.includes('\r\n') ? '\r\n' : '\n';
  return (text === '' || text.endsWith('\n') ? text : text + lineEnd) + lines.join(lineEnd) + lineEnd;
}
