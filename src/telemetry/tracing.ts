// Sets OpenTelemetry up, and traces each turn.

import { defaultResource, resourceFromAttributes } from '@opentelemetry/resources';
import { BatchSpanProcessor, TracerProvider } from '@opentelemetry/sdk-trace';
import { secretsOf } from '../config/secrets.js';
import { VERSION } from '../lib/package.js';
import type { Environment } from '../lib/runtime.js';
import { newTurn } from '../types/origins.js';
import type { CallContext } from '../types/tools.js';
import type { Trace } from '../types/trace.js';
import { OtlpExporter } from './exporter.js';
import type { Telemetry, TelemetryOptions, TracedConversation } from './index.js';
import { readCollector, readResource, readSampler } from './settings.js';
import { modelAttributes, modelTracing, type StartSpan, spansOf, traceCalls, usageAttributes } from './spans.js';

/** A turn is a trace. Its model requests and tool calls are its children, and what a call asks of a model is the call's. */
export function traceHost(env: Environment, services: TelemetryOptions): Telemetry {
  const { start, close } = openTracing(env, services);
  const model = modelTracing(start);
  const turns = new WeakMap<CallContext['turn'], Trace>();
  const conversation = <C extends TracedConversation>(inner: C): C => ({
    ...inner,
    compact: (summariser, signal) => inner.compact(model(summariser), signal),
    async send(content, { turn = newTurn(), ...options }) {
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

export interface Tracing {
  readonly start: StartSpan;
  /** Sends what is left, within a second. */
  close(): Promise<void>;
}

/** Registers nothing globally, so a program that embeds postern keeps its own OpenTelemetry set-up. */
export function openTracing(env: Environment, options: TelemetryOptions): Tracing {
  const collector = readCollector(env);
  for (const secret of secretsOf(collector.headers)) options.redactor.add(secret);
  const exporter = new OtlpExporter(collector, options);
  const provider = new TracerProvider({
    resource: defaultResource().merge(resourceFromAttributes(readResource(env))),
    sampler: readSampler(env),
    spanProcessors: [new BatchSpanProcessor({ exporter })],
  });
  return {
    start: spansOf(provider.getTracer('postern', VERSION), options.redactor),
    close: () => exporter.leave(() => provider.shutdown()).catch(() => {}),
  };
}
