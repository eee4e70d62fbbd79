import {
  type Attributes,
  defaultTextMapGetter,
  defaultTextMapSetter,
  ROOT_CONTEXT,
  SpanKind,
  SpanStatusCode,
  type Tracer,
  trace as traceApi,
} from '@opentelemetry/api';
import { W3CTraceContextPropagator } from '@opentelemetry/core';
import type { Redactor } from '../lib/runtime.js';
import { oneLine } from '../lib/text.js';
import type { Trace } from '../types/trace.js';

const MAX_TEXT_CHARS = 200;

export interface Span {
  /** For what runs under it. */
  readonly trace: Trace;
  describe(attributes: Attributes, name?: string): void;
  /** A failure is a code, never a message, which could quote an argument or a result. */
  end(errorType?: string): void;
}

export type StartSpan = (name: string, options: { parent?: Trace; isRemote?: boolean; attributes: Attributes }) => Span;

/** Parents are passed, not ambient: a connection outlives the call that opened it, and would keep that call's context. */
export function spansOf(tracer: Tracer, redactor: Redactor): StartSpan {
  const propagator = new W3CTraceContextPropagator();
  const clean = (text: string): string => oneLine(redactor.redact(text), MAX_TEXT_CHARS);
  const cleanAll = (attributes: Attributes): Attributes =>
    Object.fromEntries(
      Object.entries(attributes).map(([key, value]) => [key, typeof value === 'string' ? clean(value) : value]),
    );
  return (name, { parent, isRemote, attributes }) => {
    const span = tracer.startSpan(
      clean(name),
      { kind: isRemote ? SpanKind.CLIENT : SpanKind.INTERNAL, attributes: cleanAll(attributes) },
      propagator.extract(ROOT_CONTEXT, parent ?? {}, defaultTextMapGetter),
    );
    const trace = { traceparent: '' };
    propagator.inject(traceApi.setSpan(ROOT_CONTEXT, span), trace, defaultTextMapSetter);
    return {
      trace,
      describe(more, newName) {
        span.setAttributes(cleanAll(more));
        if (newName) span.updateName(clean(newName));
      },
      end(errorType) {
        if (errorType) span.setAttribute('error.type', clean(errorType)).setStatus({ code: SpanStatusCode.ERROR });
        span.end();
      },
    };
  };
}
