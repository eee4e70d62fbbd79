import type { Conversation } from '../agent/conversation.js';
import type { Services } from '../host.js';
import { newId } from '../lib/ids.js';
import type { Environment } from '../lib/runtime.js';
import { traceCalls } from '../telemetry/calls.js';
import { openTracing } from '../telemetry/index.js';
import { modelAttributes, modelTracing, usageAttributes } from '../telemetry/models.js';
import type { CallContext } from '../types/tools.js';
import type { Trace } from '../types/trace.js';
import type { Telemetry } from './telemetry.js';

/** A turn is a trace. Its model requests and tool calls are its children, and what a call asks of a model is the call's. */
export function traceHost(
  env: Environment,
  services: Pick<Services, 'net' | 'clock' | 'redactor' | 'notify'>,
): Telemetry {
  const { start, close } = openTracing(env, services);
  const model = modelTracing(start);
  const turns = new WeakMap<CallContext['turn'], Trace>();
  const conversation = (inner: Conversation): Conversation => ({
    ...inner,
    compact: (summariser, signal) => inner.compact(model(summariser), signal),
    async send(content, { turn = { id: newId(), suspicious: false }, ...options }) {
      const span = start('invoke_agent postern', {
        attributes: {
          ...modelAttributes(options.model),
          'gen_ai.operation.name': 'invoke_agent',
          'gen_ai.agent.name': 'postern',
          'gen_ai.conversation.id': inner.id,
          'postern.role': inner.principal.role,
        },
      });
      turns.set(turn, span.trace);
      const result = await inner.send(content, { ...options, turn, model: model(options.model, span.trace) });
      span.describe({ ...usageAttributes(result.usage), 'postern.stop': result.stop });
      span.end(result.stop === 'error' ? '_OTHER' : undefined);
      return result;
    },
  });
  return {
    model,
    conversation,
    close,
    toolbox: (inner) => traceCalls(inner, start, ({ trace, turn }) => trace ?? turns.get(turn)),
  };
}
