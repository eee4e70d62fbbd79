// Reads the standard OTEL_ variables.
import { parseKeyPairsIntoRecord } from '@opentelemetry/core';
import {
  AlwaysOffSampler,
  AlwaysOnSampler,
  ParentBasedSampler,
  type Sampler,
  TraceIdRatioBasedSampler,
} from '@opentelemetry/sdk-trace';
import type { TlsSettings } from '../config/settings.js';
import { PosternError } from '../lib/errors.js';
import { VERSION } from '../lib/package.js';
import type { Environment } from '../lib/runtime.js';

const PROTOCOLS = ['http/protobuf', 'http/json', 'grpc'] as const;
const DEFAULT_TIMEOUT_MS = 10_000;

export interface Collector {
  readonly protocol: (typeof PROTOCOLS)[number];
  readonly url: URL;
  readonly headers: Readonly<Record<string, string>>;
  readonly gzip: boolean;
  readonly timeoutMs: number;
  readonly tls: TlsSettings;
}

/** The SDK's own exporters read `process.env`, and so would miss what is in `.env`. */
export function readCollector(env: Environment): Collector {
  const option = (name: string): string | undefined =>
    env[`OTEL_EXPORTER_OTLP_TRACES_${name}`]?.trim() || env[`OTEL_EXPORTER_OTLP_${name}`]?.trim() || undefined;
  const protocol = PROTOCOLS.find((known) => known === (option('PROTOCOL')?.toLowerCase() ?? PROTOCOLS[0]));
  if (!protocol) throw invalid(`OTEL_EXPORTER_OTLP_PROTOCOL must be one of ${PROTOCOLS.join(', ')}.`);

  const isGrpc = protocol === 'grpc';
  let address = option('ENDPOINT') ?? `http://localhost:${isGrpc ? 4317 : 4318}`;
  if (isGrpc && !address.includes('://'))
    address = `${option('INSECURE')?.toLowerCase() === 'true' ? 'http' : 'https'}://${address}`;
  if (!/^https?:\/\//i.test(address) || !URL.canParse(address))
    throw invalid('OTEL_EXPORTER_OTLP_ENDPOINT must be an address such as http://localhost:4318.');
  const url = new URL(address);
  if (!env.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT?.trim()) url.pathname = url.pathname.replace(/\/?$/, '/v1/traces');

  const timeoutMs = Number(option('TIMEOUT') ?? DEFAULT_TIMEOUT_MS);
  if (!(timeoutMs >= 0)) throw invalid('OTEL_EXPORTER_OTLP_TIMEOUT must be a number of milliseconds, such as 10000.');
  const compression = option('COMPRESSION')?.toLowerCase() ?? 'none';
  if (!['gzip', 'none'].includes(compression)) throw invalid('OTEL_EXPORTER_OTLP_COMPRESSION must be gzip or none.');
  return {
    protocol,
    url,
    headers: { ...headersIn(env.OTEL_EXPORTER_OTLP_HEADERS), ...headersIn(env.OTEL_EXPORTER_OTLP_TRACES_HEADERS) },
    gzip: compression === 'gzip',
    timeoutMs: timeoutMs || DEFAULT_TIMEOUT_MS,
    tls: {
      verify: option('CERTIFICATE') ?? true,
      certFile: option('CLIENT_CERTIFICATE'),
      keyFile: option('CLIENT_KEY'),
    },
  };
}

export function readResource(env: Environment): Record<string, string> {
  const name = env.OTEL_SERVICE_NAME?.trim();
  return {
    'service.name': 'postern',
    'service.version': VERSION,
    ...pairsIn(env.OTEL_RESOURCE_ATTRIBUTES),
    ...(name && { 'service.name': name }),
  };
}

export function readSampler(env: Environment): Sampler {
  const name = env.OTEL_TRACES_SAMPLER?.trim().toLowerCase() || 'parentbased_always_on';
  const root = new Map<string, () => Sampler>([
    ['always_on', () => new AlwaysOnSampler()],
    ['always_off', () => new AlwaysOffSampler()],
    ['traceidratio', () => new TraceIdRatioBasedSampler(readRatio(env))],
  ]).get(name.replace(/^parentbased_/, ''))?.();
  if (!root) throw invalid('OTEL_TRACES_SAMPLER must be always_on, always_off, traceidratio or a parentbased_ one.');
  return name.startsWith('parentbased_') ? new ParentBasedSampler({ root }) : root;
}

function readRatio(env: Environment): number {
  const ratio = Number(env.OTEL_TRACES_SAMPLER_ARG?.trim() || 1);
  if (ratio >= 0 && ratio <= 1) return ratio;
  throw invalid('OTEL_TRACES_SAMPLER_ARG must be a number from 0 to 1, such as 0.25.');
}

function headersIn(text: string | undefined): Record<string, string> {
  return Object.fromEntries(Object.entries(pairsIn(text)).map(([name, value]) => [name.toLowerCase(), value]));
}

function pairsIn(text: string | undefined): Record<string, string> {
  return parseKeyPairsIntoRecord(text?.trim());
}

function invalid(message: string): PosternError {
  return new PosternError('invalid_telemetry', message);
}
