import { defaultResource, resourceFromAttributes } from '@opentelemetry/resources';
import { BatchSpanProcessor, TracerProvider } from '@opentelemetry/sdk-trace';
import { secretsOf } from '../config/secrets.js';
import { VERSION } from '../lib/package.js';
import type { Environment, Redactor } from '../lib/runtime.js';
import { type ExporterOptions, OtlpExporter } from './exporter.js';
import { readCollector, readResource, readSampler } from './settings.js';
import { type StartSpan, spansOf } from './spans.js';

export interface Tracing {
  readonly start: StartSpan;
  /** Sends what is left, within a second. */
  close(): Promise<void>;
}

/** Registers nothing globally, so a program that embeds postern keeps its own OpenTelemetry set-up. */
export function openTracing(env: Environment, options: ExporterOptions & { redactor: Redactor }): Tracing {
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
