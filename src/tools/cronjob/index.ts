// cronjob: lets the model schedule and manage the owner's jobs.
import type { Plan } from '../../types/tools.js';
import { defineTool } from '../define.js';

const TEXT = { type: 'string', trim: true } as const;
/** For Hermes' parameters that have no counterpart. Ignoring one would make another job than the one asked for. */
const REFUSED = { unlisted: true } as const;

export const cronjob = defineTool({
  name: 'cronjob',
  // Later versions of Hermes use this one.
  aliases: ['cronjob_manage'],
  toolset: 'cronjob',
  hints: {},
  order: 'alone',
  ownersOnly: true,
  description:
    'Schedule a prompt to run later or repeatedly, and manage such jobs. A job starts with no memory of this ' +
    'conversation, so its prompt must say everything. Its answer is delivered for it.',
  parameters: {
    type: 'object',
    properties: {
      action: { type: 'string', enum: ['create', 'list', 'update', 'pause', 'resume', 'remove', 'run'] },
      job_id: { ...TEXT, description: 'From list. For all actions but create and list.' },
      prompt: TEXT,
      schedule: {
        ...TEXT,
        description: 'Once: "in 30m" or an ISO time. Repeating: "every 2h", "weekdays at 9am" or five cron fields.',
      },
      name: TEXT,
      repeat: { type: 'integer', description: 'Stop after this many runs.', range: [1] },
      deliver: { ...TEXT, description: 'Leave out for this chat. Else local, or a target such as telegram:123.' },
      timezone: { ...TEXT, description: "Such as Europe/Berlin. Leave out for the owner's." },
      enabled_toolsets: {
        type: 'array',
        items: { type: 'string' },
        description: 'Leave out for the same tools as here.',
      },
      script: REFUSED,
      no_agent: REFUSED,
      skills: REFUSED,
      workdir: REFUSED,
    },
    required: ['action'],
  },
  plan: async (args, context): Promise<Plan> => (await import('./plan.js')).planCronjob(context.jobs, args, context),
});
