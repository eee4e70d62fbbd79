// Finds the skills' folders.
import { readdir } from 'node:fs/promises';
import { basename, join, resolve } from 'node:path';
import type { Settings } from '../../config/settings.js';
import { expandTilde, type Home } from '../../lib/home.js';

/** `category` is the way from a root to the folder that holds the skill's. */
export type SkillFolder = { name: string; category: string; path: string; file: string };

const MAX_DEPTH = 4;
const MAX_FOLDERS = 2000;

/** Names reach the system prompt unscanned, so they cannot hold a sentence. */
export const SKILL_NAME = /^[\p{L}\p{N}][\p{L}\p{N}._-]{0,63}$/u;

/** Reads no file. Of two skills with one name, that in the earlier root stays. */
export async function findSkillFolders(home: Home, { folders, disabled }: Settings['skills']): Promise<SkillFolder[]> {
  let foldersLeft = MAX_FOLDERS;
  const walk = async (path: string, way: string[]): Promise<SkillFolder[]> => {
    const entries = foldersLeft-- > 0 ? await readdir(path, { withFileTypes: true }).catch(() => []) : [];
    const file = entries.find(({ name }) => name.toLowerCase() === 'skill.md')?.name;
    if (file) return [{ name: basename(path), category: way.slice(0, -1).join('/'), path, file }];
    const below = entries.filter(
      (entry) => !entry.isFile() && SKILL_NAME.test(entry.name) && entry.name !== 'node_modules',
    );
    const names = way.length < MAX_DEPTH ? below.map(({ name }) => name).sort() : [];
    return (await Promise.all(names.map((name) => walk(join(path, name), [...way, name])))).flat();
  };
  const roots = ['skills', ...folders].map((folder) => resolve(home.root, expandTilde(folder, home.userHome)));
  const found = (await Promise.all(roots.map((root) => walk(root, [])))).flat();
  return found.filter(
    ({ name }, at) => !disabled.includes(name) && found.findIndex((other) => other.name === name) === at,
  );
}
