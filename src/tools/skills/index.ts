// skills_list and skill_view, and the skills' names for the system prompt.
import type { Settings } from '../../config/settings.js';
import type { Home } from '../../lib/home.js';
import type { Plan } from '../../types/tools.js';
import { defineTool } from '../define.js';
import { findSkillFolders } from './folders.js';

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
