// The body of fuzz.mjs, which bundles it with the source and caps its memory.
import { openSync, writeSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { seeded } from '../random.js';
import { attempt, processorMs } from './attempt.js';
import { inputsFor } from './inputs.js';
import { SABOTEURS, TARGETS } from './targets.js';

const FULL_LENGTH = 200_000;
const TRIAL_LENGTH = 6_000;
const SMALL_PER_GROWING = 4;

const text = (value) => ({ type: 'string', default: value });
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { root: text(''), current: text(''), seconds: text('600'), seed: text('1'), sabotage: { type: 'boolean' } },
});
const table = values.sabotage ? SABOTEURS : TARGETS;
const names = positionals.length > 0 ? positionals : Object.keys(table);
const unknown = names.find((name) => !Object.hasOwn(table, name));
if (unknown) {
  console.error(`There is no target "${unknown}". The targets: ${Object.keys(table).join(', ')}`);
  process.exit(2);
}

const current = openSync(values.current, 'w');

/** Notes the input first, for the case that this process does not survive it. */
function noted(name, input, length) {
  writeSync(current, `${JSON.stringify({ target: name, input, length })}\n`, 0);
  return attempt(table[name], input, length);
}

/** The full length is costly, so it goes to inputs that nest, or whose time grows faster than they do, and to a few more. */
function grow(name, input, random) {
  const full = table[name].length ?? FULL_LENGTH;
  const isChosen = random.chance(input.close ? 0.3 : 0.01);
  const trial = noted(name, input, Math.min(full, TRIAL_LENGTH));
  if (trial.fault || full <= TRIAL_LENGTH) return trial;
  const isSteep = (length, ms) => ms > 3 && ms > 7 * noted(name, input, length / 4).ms;
  // Twice, since a garbage collection looks the same.
  const isSuspect = isSteep(TRIAL_LENGTH, trial.ms) && isSteep(TRIAL_LENGTH, noted(name, input, TRIAL_LENGTH).ms);
  return isSuspect || isChosen ? noted(name, input, full) : trial;
}

const found = new Set();
const shareMs = (values.seconds * 1000) / names.length;
let cases = 0;
for (const name of names) {
  const random = seeded(Number(values.seed));
  const inputs = inputsFor(values.root, table[name], random);
  const endsAt = processorMs() + shareMs;
  do {
    for (const input of [...Array.from({ length: SMALL_PER_GROWING }, inputs.small), inputs.growing()]) {
      const { fault, ms, length } = input.open ? grow(name, input, random) : noted(name, input, 0);
      const kind = `${name} ${fault === 'too slow' ? input.open : fault?.slice(0, 35)}`;
      cases++;
      if (!fault || found.has(kind)) continue;
      found.add(kind);
      console.log(JSON.stringify({ target: name, fault, ms: Math.round(ms), length, input }));
    }
  } while (processorMs() < endsAt);
}
console.log(JSON.stringify({ node: process.version, targets: names.length, cases, findings: found.size }));
process.exitCode = found.size > 0 ? 1 : 0;
