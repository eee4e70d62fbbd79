import { PosternError } from '../lib/errors.js';
import { newId } from '../lib/ids.js';
import type { JsonObject } from '../lib/json.js';
import { perObject } from '../lib/once.js';
import type { HostEvent } from '../types/events.js';
import type { CallContext } from '../types/tools.js';
import { badArguments, boundedText, objectsIn } from './arguments.js';
import { redactedResult } from './results.js';
import type { StateOptions, StatePlanner } from './state/types.js';

/** Over all calls and levels. */
const MAX_PER_TURN = 30;
const MAX_TASK_CHARS = 100_000;

export function delegatePlanner(): StatePlanner {
  const tallyOf = perObject<CallContext['turn'], { started: number }>(() => ({ started: 0 }));
  return (args, context, options) => {
    const listed = objectsIn(args, 'tasks', options.settings().delegation.maxAtOnce);
    if (listed.length === 0 && !args.goal) throw badArguments('Give tasks, each with a goal.');
    const tasks = (listed.length > 0 ? listed : [args]).map(readTask);
    return {
      actions: [],
      async run() {
        const tally = tallyOf(context.turn);
        if (tally.started + tasks.length > MAX_PER_TURN)
          throw new PosternError(
            'too_many_sub_agents',
            `A turn has ${MAX_PER_TURN} sub-agents at most. Do the rest yourself.`,
          );
        tally.started += tasks.length;
        const results = await Promise.all(tasks.map((task, index) => runTask(task, index, context, options)));
        const failed = results.every(({ status }) => status === 'error');
        return redactedResult({ results, error: failed ? 'No sub-agent finished.' : undefined }, options.redactor);
      },
    };
  };
}

function readTask(task: JsonObject): string {
  const background = boundedText(task, 'context', MAX_TASK_CHARS, '');
  return boundedText(task, 'goal', MAX_TASK_CHARS) + (background && `\n\nContext:\n${background}`);
}

/**
 * A sub-agent works in its parent's conversation and turn. So it has the same grants, signal and person to ask, and a
 * result that makes either of them suspicious marks both.
 */
async function runTask(task: string, index: number, parent: CallContext, options: StateOptions): Promise<JsonObject> {
  const emit = (event: HostEvent): void => {
    if (event.type === 'notice') parent.emit(event);
    if ('callId' in event) parent.emit({ ...event, callId: `${parent.callId}.${index}.${event.callId}` });
  };
  const principal = { ...parent.principal, parent: parent.principal };
  const { stop, text, usage, error } = await options.runSubAgent(task, {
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
