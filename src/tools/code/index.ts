// execute_code: a script on the back end, in which other tools are functions.
import type { Plan } from '../../types/tools.js';
import { describedWithBackend, onBackend } from '../backend.js';
import { defineTool } from '../define.js';

export const executeCode = defineTool({
  name: 'execute_code',
  toolset: 'code_execution',
  hints: { destructiveHint: true },
  order: 'alone',
  ...describedWithBackend(
    'Run a script and get what it prints. Use it for many calls or large results: terminal, the file tools and each mcp__ tool are functions in it, as in read_file(path="a"), which give the parsed result or {"error"}. No state carries over.',
  ),
  parameters: {
    type: 'object',
    required: ['code'],
    properties: { code: { type: 'string' }, language: { type: 'string', enum: ['python', 'javascript'] } },
  },
  plan: async (args, context): Promise<Plan> => onBackend(args, context, (await import('./execute.js')).planCode),
});
