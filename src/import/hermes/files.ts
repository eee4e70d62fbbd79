import { existsSync } from 'node:fs';
import { cp, readdir, readFile, realpath, rm, stat, utimes } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { ignoreSecrets } from '../../config/env-file.js';
import { tokenFileStem } from '../../credentials/tokens.js';
import { makePrivateFolder, move, newDraft, writeAtomic } from '../../lib/files.js';
import type { Home } from '../../lib/home.js';
import { counted, oneLine } from '../../lib/text.js';

const SKILL_DEPTH = 4;
/** The tokens come last, so that a copy that is cut short is no login. */
const LOGIN_FILES = ['.client.json', '.meta.json', '.cimd-off', '.json'];

/** Each skill that the home lacks. One that it has is left as it is. */
export async function skillSteps(hermes: Home, home: Home): Promise<Step[]> {
  const [from, to] = [join(hermes.root, 'skills'), join(home.root, 'skills')];
  const skills = (await findSkills(from, '', SKILL_DEPTH)).filter((skill) => !existsSync(join(to, skill)));
  const apply = async (): Promise<void> => {
    for (const skill of skills) await copyWhole(join(from, skill), join(to, skill));
  };
  return skills.length > 0
    ? [{ text: `${counted(skills.length, 'skill')}: ${oneLine(skills.join(', '), 200)}`, apply }]
    : [];
}

async function findSkills(root: string, folder: string, depth: number): Promise<string[]> {
  if (folder && existsSync(join(root, folder, 'SKILL.md'))) return [folder];
  const names = depth > 0 ? await readdir(join(root, folder)).catch(() => []) : [];
  const inner = names.filter((name) => !name.startsWith('.')).sort();
  return (await Promise.all(inner.map((name) => findSkills(root, join(folder, name), depth - 1)))).flat();
}

async function copyWhole(from: string, to: string): Promise<void> {
  // Hidden, so that half a copy is never taken for a skill.
  const temporary = await newDraft(join(dirname(to), '.import'));
  await makePrivateFolder(dirname(to));
  try {
    await cp(await realpath(from), temporary, { recursive: true, verbatimSymlinks: true });
    await move(temporary, to);
  } finally {
    await rm(temporary, { recursive: true, force: true });
  }
}

/** The logins of these servers, which must be the same servers here as in Hermes. One made here is never replaced. */
export function loginSteps(hermes: Home, home: Home, servers: readonly string[], wanted: boolean): Step[] {
  const path = (where: Home, server: string, suffix = '.json'): string =>
    join(where.tokens, tokenFileStem(server) + suffix);
  const names = servers.filter((server) => existsSync(path(hermes, server)) && !existsSync(path(home, server)));
  if (names.length === 0) return [];
  if (!wanted)
    return [{ text: `logins are not brought (${names.join(', ')}): run postern mcp login NAME, or add --logins` }];
  const apply = async (): Promise<void> => {
    await ignoreSecrets(home);
    for (const server of names) {
      for (const suffix of LOGIN_FILES.filter((ending) => existsSync(path(hermes, server, ending)))) {
        const [from, to] = [path(hermes, server, suffix), path(home, server, suffix)];
        await writeAtomic(to, await readFile(from), 0o600);
        // In an older file the expiry counts from when it was written.
        const { atime, mtime } = await stat(from);
        await utimes(to, atime, mtime);
      }
    }
  };
  return [{ text: `logins: ${names.join(', ')}`, apply }];
}

/** One more thing that an import from Hermes brings. Without `apply`, the text says why it is left behind. */
export interface Step {
  readonly text: string;
  apply?(): Promise<void>;
}
