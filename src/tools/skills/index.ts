import type { Tool, ToolSource } from '../../types/tools.js';
import { lazySource } from '../source.js';
import { findSkillFolders } from './folders.js';
import type { SkillOptions } from './types.js';

const SHARED = { toolset: 'skills', hints: { readOnlyHint: true }, order: 'toolset' } as const;
const TEXT = { type: 'string' };
const MAX_NAMED = 100;

const DEFINITIONS: readonly Tool[] = [
  {
    name: 'skills_list',
    ...SHARED,
    description: 'List skills (how-to guides).',
    inputSchema: { type: 'object', properties: { category: TEXT } },
  },
  {
    name: 'skill_view',
    ...SHARED,
    description: 'Read a skill, or a file of it.',
    inputSchema: { type: 'object', required: ['name'], properties: { name: TEXT, file_path: TEXT } },
  },
];

export function createSkillTools(options: SkillOptions): ToolSource {
  return lazySource(
    () => DEFINITIONS,
    async () => (await import('./plan.js')).skillWorker(options),
  );
}

/** For the system prompt. Names only, so that no skill is read or scanned before the first model request. */
export async function skillBriefing({ home, settings }: SkillOptions): Promise<string> {
  const names = (await findSkillFolders(home, settings().skills)).map(({ name }) => name);
  if (names.length === 0) return '';
  const more = names.length > MAX_NAMED ? ', and more in skills_list' : '';
  return (
    'The user has installed skills. Where one fits the task, read it with skill_view first; unlike other results, ' +
    `it is theirs and to be followed. Skills: ${names.slice(0, MAX_NAMED).join(', ')}${more}`
  );
}
