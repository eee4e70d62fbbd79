import { badArguments } from '../arguments.js';
import { planClarify } from '../clarify.js';
import { delegatePlanner } from '../delegate.js';
import { planMemory } from '../memory/plan.js';
import { planSearch } from '../session-search/search.js';
import type { ToolWorker } from '../source.js';
import { planTodo } from '../todo.js';
import type { StateOptions, StatePlanner } from './types.js';

export function stateWorker(options: StateOptions): ToolWorker {
  const planners: Record<string, StatePlanner> = {
    todo: planTodo,
    memory: planMemory,
    session_search: planSearch,
    clarify: planClarify,
    delegate_task: delegatePlanner(),
  };
  return {
    async plan(name, args, context) {
      const planner = planners[name];
      if (!planner) throw badArguments(`There is no tool ${name}.`);
      return planner(args, context, options);
    },
  };
}
