// Traces of turns, model requests and tool calls. Unless they are asked for, nothing behind this file is loaded.

import { errorMessage } from '../lib/errors.js';
import type { Environment, Redactor } from '../lib/runtime.js';
import type { Content } from '../types/content.js';
import type { TurnResult } from '../types/events.js';
import type { Model } from '../types/model.js';
import type { CallContext, Principal, Toolbox } from '../types/tools.js';
import type { ExporterOptions } from './exporter.js';
import type { TraceModel } from './spans.js';

export type TelemetryOptions = ExporterOptions & { readonly redactor: Redactor };

/** What tracing needs of a conversation. A turn's other options pass through. */
export interface TracedConversation {
  readonly id: string;
  readonly principal: Principal;
  send(content: Content[], options: { model: Model; turn?: CallContext['turn'] }): Promise<TurnResult>;
  compact(model: Model, signal: AbortSignal): Promise<unknown>;
}

/** Decorators for the three things that are traced. */
export interface Telemetry {
  conversation<C extends TracedConversation>(inner: C): C;
  toolbox(inner: Toolbox): Toolbox;
  readonly model: TraceModel;
  close(): Promise<void>;
}

const same = <T>(inner: T): T => inner;
const OFF: Telemetry = { conversation: same, toolbox: same, model: same, close: async () => {} };

/** Loads OpenTelemetry only where the environment asks for it. A mistake there is a warning, and postern runs on. */
export async function openTelemetry(env: Environment, services: TelemetryOptions): Promise<Telemetry> {
  if (!wantsTraces(env)) return OFF;
  try {
    return (await import('./tracing.js')).traceHost(env, services);
  } catch (error) {
    services.notify({ level: 'warning', text: `Nothing is traced. ${errorMessage(error)}` });
    return OFF;
  }
}

export function wantsTraces(env: Environment): boolean {
  const value = (name: string): string => env[`OTEL_${name}`]?.trim().toLowerCase() ?? '';
  if (value('SDK_DISABLED') === 'true' || !(value('TRACES_EXPORTER') || 'otlp').includes('otlp')) return false;
  return ['ENDPOINT', 'TRACES_ENDPOINT', 'PROTOCOL', 'TRACES_PROTOCOL'].some((name) => value(`EXPORTER_OTLP_${name}`));
}
