import type { JsonObject } from '../lib/json.js';
import type { CallContext, LiveTool, Plan, Tool, ToolSource } from '../types/tools.js';

/** What does the work of some tools. */
export interface ToolWorker {
  plan(name: string, args: JsonObject, context: CallContext): Promise<Plan>;
  close?(): Promise<void>;
}

/** A source of which only the definitions are loaded until one of its tools is called. */
export function lazySource(tools: () => readonly Tool[], load: () => Promise<ToolWorker>): ToolSource {
  let loading: Promise<ToolWorker> | undefined;
  return {
    tools,
    async open(name): Promise<LiveTool | undefined> {
      const tool = tools().find((definition) => definition.name === name);
      if (!tool) return undefined;
      loading ??= load();
      const worker = await loading;
      return { tool, plan: (args, context) => worker.plan(name, args, context) };
    },
    close: async () => (await loading)?.close?.(),
  };
}
