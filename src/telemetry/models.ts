import type { Attributes } from '@opentelemetry/api';
import { errorCode } from '../lib/errors.js';
import { type Model, type ModelRequest, type Reply, replyCalls, type Usage } from '../types/model.js';
import type { Trace } from '../types/trace.js';
import type { StartSpan } from './spans.js';

/** Where the conventions have another name for a provider than postern has. */
const PROVIDER_NAMES = new Map([
  ['gemini', 'gcp.gemini'],
  ['xai', 'x_ai'],
]);

/** Gives the model whose requests are spans under `parent`, whichever parent it had before. */
export type TraceModel = (model: Model, parent?: Trace) => Model;

export function modelTracing(start: StartSpan): TraceModel {
  const originals = new WeakMap<Model, Model>();
  return (given, parent) => {
    const model = originals.get(given) ?? given;
    const stream: Model['stream'] = (request, signal) => tracedStream(start, parent, model, request, signal);
    const traced: Model = {
      stream,
      provider: model.provider,
      name: model.name,
      maxTools: model.maxTools,
      get contextTokens(): number {
        return model.contextTokens;
      },
    };
    originals.set(traced, model);
    return traced;
  };
}

async function* tracedStream(
  start: StartSpan,
  parent: Trace | undefined,
  model: Model,
  request: ModelRequest,
  signal: AbortSignal,
): ReturnType<Model['stream']> {
  const attributes = {
    ...modelAttributes(model),
    'gen_ai.operation.name': 'chat',
    'gen_ai.request.max_tokens': request.maxTokens,
    'gen_ai.request.temperature': request.temperature,
  };
  const span = start(`chat ${model.name}`, { parent, attributes, isRemote: model.provider !== 'local' });
  let failure: string | undefined;
  let retries = 0;
  try {
    for await (const event of model.stream(request, signal)) {
      if (event.type === 'retry') span.describe({ 'postern.retries': ++retries });
      if (event.type === 'reply')
        span.describe({ ...usageAttributes(event.usage), 'gen_ai.response.finish_reasons': [finishReason(event)] });
      yield event;
    }
  } catch (error) {
    failure = signal.aborted ? 'cancelled' : (errorCode(error) ?? '_OTHER');
    throw error;
  } finally {
    span.end(failure);
  }
}

export function modelAttributes({ provider, name }: Model): Attributes {
  return { 'gen_ai.provider.name': PROVIDER_NAMES.get(provider) ?? provider, 'gen_ai.request.model': name };
}

export function usageAttributes({ inputTokens, outputTokens, cachedTokens }: Usage): Attributes {
  return {
    'gen_ai.usage.input_tokens': inputTokens,
    'gen_ai.usage.output_tokens': outputTokens,
    'gen_ai.usage.cache_read.input_tokens': cachedTokens,
  };
}

function finishReason({ stop, message }: Reply): string {
  if (stop === 'end') return replyCalls(message).length > 0 ? 'tool_call' : 'stop';
  return stop === 'filtered' ? 'content_filter' : stop;
}
