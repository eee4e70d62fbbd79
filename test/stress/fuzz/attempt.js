import { Script } from 'node:vm';
import { PosternError } from '../../../src/lib/errors.js';
import { textOf } from './inputs.js';

/** Of processor time, which a busy machine hardly changes. A quadratic pass over 200,000 characters takes far longer. */
const LIMIT_MS = 2_000;

// A script's time limit is the one way to stop a regular expression.
const stoppable = new Script('fuzzCase()');

export function processorMs() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

/** Gives the time taken, and the fault if there is one. A `PosternError` is a proper refusal. */
export function attempt(target, input, length, timeout = 5 * LIMIT_MS) {
  const text = textOf(input, length);
  globalThis.fuzzCase = () => target.run(text);
  const began = processorMs();
  let fault;
  try {
    stoppable.runInThisContext({ timeout });
  } catch (error) {
    const isRefusal = error instanceof PosternError && !/call stack/.test(error.message);
    const wasCutOff = error.code === 'ERR_SCRIPT_EXECUTION_TIMEOUT';
    if (wasCutOff && processorMs() - began <= LIMIT_MS) return attempt(target, input, length, timeout * 4);
    if (!isRefusal && !wasCutOff) fault = `${error.name}: ${error.message.slice(0, 200)}`;
  }
  const ms = processorMs() - began;
  return { ms, length, fault: fault ?? (ms > LIMIT_MS ? 'too slow' : undefined) };
}
