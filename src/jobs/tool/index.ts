import type { Tool, ToolSource } from '../../types/tools.js';
import type { JobServices } from '../types.js';

const CRONJOB: Tool = {
  name: 'cronjob',
  toolset: 'cronjob',
  description:
    'Schedule a prompt to run later or repeatedly, and manage such jobs. A job starts with no memory of this ' +
    'conversation, so its prompt must say everything. Its answer is delivered for it.',
  inputSchema: {
    type: 'object',
    properties: {
      action: { type: 'string', enum: ['create', 'list', 'update', 'pause', 'resume', 'remove', 'run'] },
      job_id: { type: 'string', description: 'From list. For all actions but create and list.' },
      prompt: { type: 'string' },
      schedule: {
        type: 'string',
        description: 'Once: "in 30m" or an ISO time. Repeating: "every 2h", "weekdays at 9am" or five cron fields.',
      },
      name: { type: 'string' },
      repeat: { type: 'integer', description: 'Stop after this many runs.' },
      deliver: {
        type: 'string',
        description: 'Leave out for this chat. Else local, or a target such as telegram:123.',
      },
      timezone: { type: 'string', description: "Such as Europe/Berlin. Leave out for the owner's." },
      enabled_toolsets: {
        type: 'array',
        items: { type: 'string' },
        description: 'Leave out for the same tools as here.',
      },
    },
    required: ['action'],
  },
  hints: {},
  order: 'alone',
  ownersOnly: true,
};

const TOOLS = [CRONJOB];
/** Later versions of Hermes use this one. */
const OTHER_NAME = 'cronjob_manage';

export function cronjobSource(kit: () => JobServices): ToolSource {
  return {
    tools: () => TOOLS,
    async open(name) {
      if (name !== CRONJOB.name && name !== OTHER_NAME) return undefined;
      const { planCronjob } = await import('./plan.js');
      return { tool: CRONJOB, plan: (args, context) => planCronjob(kit(), args, context) };
    },
    close: async () => {},
  };
}
