// What is fuzzed. `run(text)` may refuse with a PosternError; any other throw, a failed assertion included, is a finding.
// `from` names the files whose strings and words the inputs are made of, beside the `samples`. `nests` are the brackets
// of the language. With `keys`, the samples are JSON documents, and so are the inputs. `length` is a lower limit on size.
import assert from 'node:assert/strict';
import { CONFIG_TARGETS } from './config.js';
import { GUARD_TARGETS } from './guards.js';
import { PROTOCOL_TARGETS } from './protocol.js';
import { TEXT_TARGETS } from './text.js';

export const TARGETS = { ...GUARD_TARGETS, ...TEXT_TARGETS, ...CONFIG_TARGETS, ...PROTOCOL_TARGETS };

const from = ['src/lib/text.ts'];
const nested = (text) => (text ? [nested(text.slice(1))] : []);

/** One of each kind of fault that the fuzzer is for. */
export const SABOTEURS = {
  throws: { from, run: (text) => decodeURIComponent(text) },
  invariant: { from, run: (text) => assert.equal(Buffer.from(text, 'latin1').toString('latin1'), text) },
  recursion: { from, run: (text) => nested(text.repeat(9)) },
  quadratic: { from, run: (text) => /[^\ue000]+\ue000/.test(text.repeat(20)) },
  memory: { from, run: (text) => Array.from(text, () => Array(100_000).fill(text)) },
};
