import type { CallContext, LiveTool, ToolSource } from '../types/tools.js';
import { keepKits } from './backend.js';
import { DEFINITIONS, type ToolName } from './definitions.js';
import type { UndoReport } from './files/edit/journal.js';
import type { BuiltinsOptions, Kit, Planner } from './kit.js';
import { definitionsFor } from './whereabouts.js';

export type { BuiltinsOptions, UndoReport };

export interface Builtins extends ToolSource {
  /** Reverts the file edits of the conversation's last turn that made any. A later change by someone else stays. */
  undo(conversationId: string): Promise<UndoReport>;
  /** Stops the conversation's background commands. */
  endConversation(conversationId: string): Promise<void>;
  /** For other tools that work on files. */
  kit(context: CallContext): Promise<Kit>;
}

const PLANNERS: Record<ToolName, () => Promise<Planner>> = {
  terminal: async () => (await import('./terminal/terminal.js')).planTerminal,
  process: async () => (await import('./terminal/process.js')).planProcess,
  read_file: async () => (await import('./files/read.js')).planRead,
  write_file: async () => (await import('./files/edit/plan.js')).planWrite,
  patch: async () => (await import('./files/edit/patch.js')).planPatch,
  search_files: async () => (await import('./files/search.js')).planSearch,
  execute_code: async () => (await import('./code/execute.js')).planCode,
};

export function createBuiltins(options: BuiltinsOptions): Builtins {
  const kits = keepKits(options);
  return {
    tools: () => definitionsFor(options.settings().terminal),
    async open(name, opener): Promise<LiveTool | undefined> {
      const tool = DEFINITIONS.find((definition) => definition.name === name);
      if (!tool) return undefined;
      const [kit, planner] = await Promise.all([kits.open(opener), PLANNERS[tool.name]()]);
      return {
        tool,
        plan: async (args, context) => ({ ...(await planner(args, context, kit)), executor: kit.executor }),
      };
    },
    undo: async (conversationId) =>
      (await kits.current())?.journal.undo(conversationId) ?? { reverted: [], skipped: [] },
    async endConversation(conversationId) {
      const running = (await kits.current())?.sessions.of(conversationId) ?? [];
      await Promise.all(running.map(({ job }) => job.stop()));
    },
    kit: kits.open,
    close: kits.close,
  };
}
