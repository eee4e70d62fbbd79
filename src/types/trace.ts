// Carries a trace from a client, through a call, to a server.
import { asObject, isJsonObject, type JsonObject } from '../lib/json.js';

/** The span that some work belongs under, as W3C Trace Context spells it. */
export interface Trace {
  readonly traceparent: string;
  readonly tracestate?: string;
  /** Told of each MCP request that is made under it. */
  onRequest?(request: TracedRequest): void;
}

/** `tool` is the server's own name for it, and only for `tools/call`. */
export type TracedRequest = { server: string; method: string; isLocal: boolean; tool?: string };

const TRACEPARENT = /^00-(?!0{32})[\da-f]{32}-(?!0{16})[\da-f]{16}-[\da-f]{2}$/;
const TRACESTATE = /^[ -~]{1,512}$/;

/** What a client put in a request's `_meta`, if it is well formed. `baggage` can hold anything, and is not taken. */
export function traceOf({ _meta }: JsonObject): Trace | undefined {
  const { traceparent, tracestate } = isJsonObject(_meta) ? _meta : ({} as JsonObject);
  if (typeof traceparent !== 'string' || !TRACEPARENT.test(traceparent)) return undefined;
  return { traceparent, ...(typeof tracestate === 'string' && TRACESTATE.test(tracestate) && { tracestate }) };
}

export function withTrace(params: JsonObject, trace: Trace | undefined): JsonObject {
  if (!trace) return params;
  const { traceparent, tracestate } = trace;
  const others = asObject(params._meta);
  return { ...params, _meta: { ...others, traceparent, ...(tracestate && { tracestate }) } };
}
