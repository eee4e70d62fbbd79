// delegate_task: hands tasks to sub-agents.
import { PosternError } from '../lib/errors.js';
import { newId } from '../lib/ids.js';
import type { JsonObject } from '../lib/json.js';
import { perObject } from '../lib/once.js';
import type { ToolResult } from '../types/content.js';
import type { HostEvent } from '../types/events.js';
import type { CallContext } from '../types/tools.js';
import type { ToolContext } from './context.js';
import { badArguments, defineTool, missing } from './define.js';
import { redactedResult } from './results.js';

/** Over all calls and levels. */
const MAX_PER_TURN = 30;
const TEXT = { type: 'string', maxChars: 100_000 } as const;

const tallyOf = perObject<CallContext['turn'], { started: number }>(() => ({ started: 0 }));

export const delegateTask = defineTool({
  name: 'delegate_task',
  toolset: 'delegation',
  hints: {},
  order: 'alone',
  description: 'Give tasks to parallel sub-agents, who know only what you tell them.',
  parameters: {
    type: 'object',
    properties: {
      tasks: { type: 'array', items: { type: 'object', properties: { goal: TEXT, context: TEXT } } },
      goal: { ...TEXT, unlisted: true },
      context: { ...TEXT, unlisted: true },
    },
  },
  offer: ({ settings }) => ({ maxDepth: settings.delegation.maxDepth - 1 }),
  plan({ tasks: listed = [], ...single }, context) {
    const { maxAtOnce } = context.config().settings.delegation;
    if (listed.length > maxAtOnce) throw badArguments(`Give ${maxAtOnce} tasks at most in one call. Nothing was run.`);
    if (listed.length === 0 && !single.goal) throw badArguments('Give tasks, each with a goal.');
    const tasks = (listed.length > 0 ? listed : [single]).map(
      (task) => (task.goal ?? missing('goal')) + (task.context ? `\n\nContext:\n${task.context}` : ''),
    );
    return {
      actions: tasks.map((text) => ({ kind: 'flow', verb: 'delegate', target: 'a sub-agent', text })),
      run: () => runTasks(tasks, context),
    };
  },
});

async function runTasks(tasks: readonly string[], context: ToolContext): Promise<ToolResult> {
  const tally = tallyOf(context.turn);
  if (tally.started + tasks.length > MAX_PER_TURN)
    throw new PosternError(
      'too_many_sub_agents',
      `A turn has ${MAX_PER_TURN} sub-agents at most. Do the rest yourself.`,
    );
  tally.started += tasks.length;
  const results = await Promise.all(tasks.map((task, index) => runTask(task, index, context)));
  const failed = results.every(({ status }) => status === 'error');
  return redactedResult({ results, error: failed ? 'No sub-agent finished.' : undefined }, context.redactor);
}

/**
 * A sub-agent works in its parent's conversation and turn. So it has the same grants, signal and person to ask, and
 * what either of them reads counts for both. Its task is the model's text, so the user's words stay the parent's.
 */
async function runTask(task: string, index: number, parent: ToolContext): Promise<JsonObject> {
  const emit = (event: HostEvent): void => {
    if (event.type === 'notice') parent.emit(event);
    if ('callId' in event) parent.emit({ ...event, callId: `${parent.callId}.${index}.${event.callId}` });
  };
  const principal = { ...parent.principal, parent: parent.principal };
  const { stop, text, usage, error } = await parent.runSubAgent(task, {
    ...parent,
    principal,
    emit,
    subAgentId: newId(),
  });
  return {
    task_index: index,
    status: stop === 'answered' ? 'completed' : stop,
    summary: text,
    error,
    tokens: { input: usage.inputTokens, output: usage.outputTokens },
  };
}
