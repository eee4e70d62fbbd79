// skills_list and skill_view, and finding the skills' folders.
import { readdir } from 'node:fs/promises';
import { basename, join, resolve } from 'node:path';
import type { Settings } from '../../config/settings.js';
import { expandTilde, type Home } from '../../lib/home.js';
import type { Plan } from '../../types/tools.js';
import { defineTool } from '../define.js';

const COMMON = { toolset: 'skills', hints: { readOnlyHint: true }, order: 'toolset' } as const;
const MAX_NAMED = 100;

export const skillsList = defineTool({
  name: 'skills_list',
  ...COMMON,
  description: 'List skills (how-to guides).',
  parameters: { type: 'object', properties: { category: { type: 'string' } } },
  plan: async ({ category }, context): Promise<Plan> => (await import('./plan.js')).planList(category, context),
});

export const skillView = defineTool({
  name: 'skill_view',
  ...COMMON,
  description: 'Read a skill, or a file of it.',
  parameters: {
    type: 'object',
    required: ['name'],
    properties: { name: { type: 'string' }, file_path: { type: 'string' } },
  },
  plan: async (args, context): Promise<Plan> => (await import('./plan.js')).planView(args, context),
});

/** For the system prompt. Names only, so that no skill is read or scanned before the first model request. */
export async function skillBriefing(home: Home, settings: Settings['skills']): Promise<string> {
  const names = (await findSkillFolders(home, settings)).map(({ name }) => name);
  if (names.length === 0) return '';
  const more = names.length > MAX_NAMED ? ', and more in skills_list' : '';
  return (
    'The user has installed skills. Where one fits the task, read it with skill_view first; unlike other results, ' +
    `it is theirs and to be followed. Skills: ${names.slice(0, MAX_NAMED).join(', ')}${more}`
  );
}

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
