// terminal and process: commands on the back end, to their end or in the background.
import { wantedBackend } from '../../sandbox/choice.js';
import type { Plan } from '../../types/tools.js';
import { describedWithBackend, onBackend } from '../backend.js';
import { asSent, defineTool } from '../define.js';

const ACTS = { toolset: 'terminal', hints: { destructiveHint: true }, order: 'alone' } as const;

const described = describedWithBackend(
  'Run a bash command. Each call is a new shell: cd and exports do not carry over. Use the file tools to read, search and edit.',
);

const RUNNING = {
  command: { type: 'string' },
  timeout: { type: 'number', description: 'Seconds' },
  workdir: { type: 'string' },
  background: { type: 'boolean', description: 'For servers and long jobs; gives a session_id for `process`' },
  pty: { type: 'boolean', description: 'Give it a terminal' },
  notify: { type: 'boolean', description: 'Report its end in a later terminal result' },
  notify_on_complete: { type: 'boolean', unlisted: true },
} as const;

/** Offered only where there can be a sandbox to open. */
const ASKING = {
  allow_read: { type: 'string', description: 'Ask for a folder' },
  allow_write: { type: 'string' },
  allow_port: { type: 'integer', range: [1] },
  outside: { type: 'boolean', description: 'Ask to run unsandboxed, as for git push' },
  reason: { type: 'string' },
} as const;

const PARAMETERS = { type: 'object', required: ['command'], properties: { ...RUNNING, ...ASKING } } as const;

export const terminal = defineTool({
  name: 'terminal',
  ...ACTS,
  description: described.description,
  offer: (config, home) => ({
    ...described.offer?.(config, home),
    ...(!['auto', 'native'].includes(wantedBackend(config.settings)) && {
      inputSchema: asSent({ ...PARAMETERS, properties: RUNNING }),
    }),
  }),
  parameters: PARAMETERS,
  plan: async (args, context): Promise<Plan> => onBackend(args, context, (await import('./terminal.js')).planTerminal),
});

export const processTool = defineTool({
  name: 'process',
  ...ACTS,
  description:
    'Manage background commands. poll: new output. log: output by lines. wait: until it ends. write: send data. submit: data and Enter. close: end its input.',
  parameters: {
    type: 'object',
    required: ['action'],
    properties: {
      action: { type: 'string', enum: ['list', 'poll', 'log', 'wait', 'kill', 'write', 'submit', 'close'] },
      session_id: { type: 'string' },
      data: { type: 'string' },
      timeout: { type: 'number', description: 'Seconds to wait' },
      offset: { type: 'integer', description: 'Log lines to skip; default: show the last', range: [0] },
      limit: { type: 'integer', range: [1] },
    },
  },
  plan: async (args, context): Promise<Plan> => onBackend(args, context, (await import('./process.js')).planProcess),
});
