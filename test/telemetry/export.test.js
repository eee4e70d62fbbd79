import { expect, onTestFinished, test } from 'vitest';
import { createNet } from '../../src/net/index.js';
import { createRedactor } from '../../src/policy/redact.js';
import { OtlpExporter } from '../../src/telemetry/exporter.js';
import { wantsTraces } from '../../src/telemetry/index.js';
import { readCollector } from '../../src/telemetry/settings.js';
import { openTracing } from '../../src/telemetry/tracing.js';
import { traceOf } from '../../src/types/trace.js';
import { startCollector } from '../fixtures/collector.js';
import { fakeClock } from '../support/clock.js';
import { until } from '../support/postern.js';

function surroundings() {
  const notices = [];
  const net = createNet({});
  onTestFinished(net.close);
  const notify = ({ text }) => notices.push(text);
  return { net, notices, notify, clock: fakeClock(), redactor: createRedactor(['hunter2-hunter2']) };
}

function traced(env) {
  const around = surroundings();
  const { start, close } = openTracing(env, around);
  start('a span', { attributes: { note: 'with hunter2-hunter2' } }).end();
  return { ...around, close };
}

test.each([
  [{}, false],
  [{ OTEL_SERVICE_NAME: 'x', OTEL_EXPORTER_OTLP_ENDPOINT: ' ' }, false],
  [{ OTEL_EXPORTER_OTLP_ENDPOINT: 'http://c' }, true],
  [{ OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: 'http://c' }, true],
  [{ OTEL_EXPORTER_OTLP_ENDPOINT: 'http://c', OTEL_SDK_DISABLED: 'TRUE' }, false],
  [{ OTEL_EXPORTER_OTLP_ENDPOINT: 'http://c', OTEL_TRACES_EXPORTER: 'none' }, false],
])('with %j, tracing is %s', (env, isOn) => expect(wantsTraces(env)).toBe(isOn));

test('only the general endpoint gets a path added, and mistakes name their variable', () => {
  const href = (env) => readCollector(env).url.href;
  expect(href({ OTEL_EXPORTER_OTLP_ENDPOINT: 'https://c/otlp/' })).toBe('https://c/otlp/v1/traces');
  expect(href({ OTEL_EXPORTER_OTLP_ENDPOINT: 'http://c', OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: 'http://d/in' })).toBe(
    'http://d/in',
  );
  expect(() => href({ OTEL_EXPORTER_OTLP_ENDPOINT: 'localhost:4318' })).toThrow(/OTLP_ENDPOINT must be/);
  expect(() => href({ OTEL_EXPORTER_OTLP_PROTOCOL: 'udp' })).toThrow(/OTLP_PROTOCOL must be/);
});

test.each([
  ['always_on', undefined, 1],
  ['always_off', 'ignored', 0],
  ['traceidratio', '0', 0],
  ['traceidratio', ' ', 1],
  ['ParentBased_TraceIdRatio', '1.0', 1],
])('the sampler %s with %j sends %i of one span', async (name, ratio, count) => {
  const { env, spans } = await startCollector();
  await traced({ ...env, OTEL_TRACES_SAMPLER: name, OTEL_TRACES_SAMPLER_ARG: ratio }).close();
  expect(spans()).toHaveLength(count);
});

test.each([
  ['OTEL_TRACES_SAMPLER', 'sometimes'],
  ...['50%', '0,5', '25', '-1'].map((ratio) => ['OTEL_TRACES_SAMPLER_ARG', ratio]),
  ['OTEL_EXPORTER_OTLP_TIMEOUT', '10s'],
  ['OTEL_EXPORTER_OTLP_COMPRESSION', 'zip'],
])('%s=%s is named as a mistake', (name, value) => {
  const env = { OTEL_TRACES_SAMPLER: 'traceidratio', [name]: value };
  expect(() => openTracing(env, surroundings())).toThrow(`${name} must be`);
});

test.each([
  ['http/protobuf', '/v1/traces', 'application/x-protobuf'],
  ['http/json', '/v1/traces', 'application/json'],
  ['grpc', '/opentelemetry.proto.collector.trace.v1.TraceService/Export', 'application/grpc'],
])('%s carries the headers and the service name, and no secret', async (protocol, path, type) => {
  const { url, requests } = await startCollector({ grpc: protocol === 'grpc' });
  const { close, notices, redactor } = traced({
    OTEL_EXPORTER_OTLP_ENDPOINT: url,
    OTEL_EXPORTER_OTLP_PROTOCOL: protocol,
    OTEL_EXPORTER_OTLP_COMPRESSION: 'gzip',
    OTEL_EXPORTER_OTLP_HEADERS: 'Authorization=Basic%20b3BlbnNlc2FtZQ==,x-team=a',
    OTEL_SERVICE_NAME: 'night-shift',
  });
  await close();
  const headers = { 'content-type': type, authorization: 'Basic b3BlbnNlc2FtZQ==', 'x-team': 'a' };
  expect(requests).toMatchObject([{ url: path, headers }]);
  expect(String(requests[0].body)).toMatch(/night-shift.*a span/s);
  expect(String(requests[0].body)).not.toContain('hunter2');
  expect(redactor.redact('b3BlbnNlc2FtZQ==')).not.toContain('b3BlbnNlc2FtZQ');
  expect(notices).toEqual([]);
});

test.each([false, true])('a collector that is gone, refuses or hangs costs a warning (gRPC: %s)', async (grpc) => {
  const collector = await startCollector({ grpc, answers: [grpc ? 16 : 401, 'never'] });
  const refused = traced(collector.env);
  await refused.close();
  expect(refused.notices).toEqual([expect.stringMatching(/HTTP 401|gRPC status 16/)]);

  const hung = traced(collector.env);
  const closing = hung.close();
  await until(() => collector.requests.length === 2);
  await hung.clock.advance(1_000);
  await closing;
  expect(hung.notices).toEqual([expect.stringContaining('did not answer in time')]);

  collector.close();
  const gone = traced(collector.env);
  await gone.close();
  expect(gone.notices).toEqual([expect.stringContaining(`did not reach ${collector.url}`)]);
});

test('a busy collector gets the batch again', async () => {
  const { env, requests } = await startCollector({ answers: [503] });
  const around = surroundings();
  const exporter = new OtlpExporter(readCollector(env), around);
  exporter.export([], () => {});
  await until(() => requests.length === 1);
  await until(async () => {
    await around.clock.advance(100);
    return requests.length === 2;
  });
  await exporter.shutdown();
  expect(around.notices).toEqual([]);
});

test.each([
  [12, [12_000], 2],
  [3600, [], 1],
])('a collector that asks for %i s is not asked sooner', async (retryAfter, expected, tries) => {
  const { env, requests } = await startCollector({ answers: [429], retryAfter });
  const waits = [];
  const collector = readCollector(env);
  const after = (ms, run) => {
    if (ms !== collector.timeoutMs) {
      waits.push(ms);
      run();
    }
    return () => {};
  };
  const exporter = new OtlpExporter(collector, { ...surroundings(), clock: { after } });
  exporter.export([], () => {});
  await exporter.shutdown();
  expect([waits, requests.length]).toEqual([expected, tries]);
});

test("a client's trace context is taken only if it is well formed, and without its baggage", () => {
  const traceparent = `00-${'a'.repeat(32)}-${'b'.repeat(16)}-01`;
  expect(traceOf({ _meta: { traceparent, tracestate: 'k=v', baggage: 'user=x' } })).toEqual({
    traceparent,
    tracestate: 'k=v',
  });
  expect(traceOf({ _meta: { traceparent, tracestate: 'k=v\r\n' } })).toEqual({ traceparent });
  for (const bad of [7, `${traceparent}x`, traceparent.replaceAll('a', '0')])
    expect(traceOf({ _meta: { traceparent: bad } })).toBeUndefined();
});
