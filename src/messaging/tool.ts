import type { LiveTool, Tool, ToolSource } from '../types/tools.js';
import type { SendToolOptions } from './tool-plan.js';

const SEND_MESSAGE: Tool = {
  name: 'send_message',
  toolset: 'messaging',
  hints: {},
  order: 'toolset',
  description:
    'Send a message to another chat on Telegram, Discord or Slack, or list the targets. A line MEDIA:<path> attaches a file.',
  inputSchema: {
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
};

/** `send_message`, which is on offer only where a platform is set up. */
export function createSendTool(options: SendToolOptions, isSetUp: () => boolean): ToolSource {
  return {
    tools: () => (isSetUp() ? [SEND_MESSAGE] : []),
    async open(name): Promise<LiveTool | undefined> {
      if (name !== SEND_MESSAGE.name || !isSetUp()) return undefined;
      const { planSend } = await import('./tool-plan.js');
      return { tool: SEND_MESSAGE, plan: (args, context) => planSend(options, args, context) };
    },
    close: async () => {},
  };
}
