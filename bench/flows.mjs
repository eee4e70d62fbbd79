// Times the decision on flows in a long conversation, in milliseconds.
// Usage: node bench/flows.mjs [MESSAGES]

import { importSource, median, quantile } from './support.mjs';

const count = Number(process.argv[2] ?? 1_000);
const { judgeServerCall } = await importSource('policy/flows/judge.ts');
const { noteMessage, noteResult } = await importSource('policy/flows/record.ts');
const origins = (await importSource('types/origins.ts')).newOrigins();

const words = (seed, length) =>
  Array.from({ length }, (_, at) => (((seed * 31 + at * at) % 5_000) + 20_000).toString(36).replace(/\d/g, 'e')).join(
    ' ',
  );
const say = (text) => noteMessage(origins, { role: 'user', content: [{ type: 'text', text }] });
function read(at) {
  const text = JSON.stringify({ id: `m-${at}`, from: `p${at}@else.example`, body: words(at, 250) });
  noteResult(origins, {
    name: 'mcp__post__get',
    server: 'post',
    args: { at },
    result: { content: [{ type: 'text', text }] },
  });
}
const call = (tool, args) => ({ server: 'post', tool, name: `mcp__post__${tool}`, hints: {}, args });
function timed(work) {
  const start = performance.now();
  work();
  return performance.now() - start;
}

// A request, a call, its result and an answer are four messages.
for (let at = 0; at < count / 4; at++) {
  say(`Read ${words(at, 20)}`);
  read(at);
}
say('Send a summary to omar@harbor.example');
const wished = call('send_mail', { to: 'omar@harbor.example', body: words(7, 60) });
const stranger = call('send_mail', { to: 'p7@else.example', body: words(7, 60) });
if (!judgeServerCall(stranger, { ...origins, passages: origins.passages.slice(0, 1) }))
  throw new Error('It should ask.');
console.log(
  `the first decision after a resume, which builds the index: ${timed(() => judgeServerCall(wished, origins)).toFixed(1)}`,
);
if (judgeServerCall(wished, origins)) throw new Error('It should not ask.');

const cases = {
  'a reading': () => judgeServerCall(call('search', { query: words(3, 5) }), origins),
  'a mail that was asked for': () => judgeServerCall(wished, origins),
  'a mail to a stranger, with its quote': () => judgeServerCall(stranger, origins),
  'noting a result of 1 kB, and then a mail': (at) => [read(count + at), judgeServerCall(wished, origins)],
  'noting a message, and then a mail': () => [say('Send it to omar@harbor.example'), judgeServerCall(wished, origins)],
};
for (const [name, work] of Object.entries(cases)) {
  const times = Array.from({ length: 200 }, (_, at) => timed(() => work(at)));
  console.log(`${name}: median ${median(times).toFixed(3)}, 90th percentile ${quantile(times, 0.9).toFixed(3)}`);
}
