import type { Conversation } from '../agent/conversation.js';
import type { Services } from '../host.js';
import { errorMessage } from '../lib/errors.js';
import type { Environment } from '../lib/runtime.js';
import type { TraceModel } from '../telemetry/models.js';
import type { Toolbox } from '../types/tools.js';

/** Decorators for the three things that are traced. */
export interface Telemetry {
  conversation(inner: Conversation): Conversation;
  toolbox(inner: Toolbox): Toolbox;
  readonly model: TraceModel;
  close(): Promise<void>;
}

const same = <T>(inner: T): T => inner;
const OFF: Telemetry = { conversation: same, toolbox: same, model: same, close: async () => {} };

/** Loads OpenTelemetry only where the environment asks for it. A mistake there is a warning, and postern runs on. */
export async function openTelemetry(
  env: Environment,
  services: Pick<Services, 'net' | 'clock' | 'redactor' | 'notify'>,
): Promise<Telemetry> {
  if (!wantsTraces(env)) return OFF;
  try {
    return (await import('./traced.js')).traceHost(env, services);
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
