// send_message, which exists only where a chat platform is set up.
import { PLATFORM_NAMES } from '../../types/platform.js';
import type { Plan } from '../../types/tools.js';
import { defineTool } from '../define.js';

export const sendMessage = defineTool({
  name: 'send_message',
  toolset: 'messaging',
  hints: {},
  order: 'toolset',
  description:
    'Send a message to another chat on Telegram, Discord or Slack, or list the targets. A line MEDIA:<path> attaches a file.',
  parameters: {
    type: 'object',
    properties: {
      action: { type: 'string', enum: ['send', 'list'] },
      target: {
        type: 'string',
        description: 'platform (its home channel), platform:chat_id[:thread] or platform:#name',
      },
      message: { type: 'string', description: 'Markdown' },
    },
  },
  offer: ({ env }) => PLATFORM_NAMES.some((name) => env[`${name.toUpperCase()}_BOT_TOKEN`]?.trim()) && {},
  plan: async (args, context): Promise<Plan> => (await import('./plan.js')).planSend(args, context),
});
