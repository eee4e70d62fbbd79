import type { Host } from '../host.js';
import { timeLimit } from '../lib/deadline.js';
import { errorCode, errorMessage } from '../lib/errors.js';
import type { Model } from '../types/model.js';
import { about, type Check, type CheckOptions } from './check.js';

const ANSWER_LIMIT_MS = 60_000;
/** The least that every provider accepts. */
const ANSWER_TOKENS = 16;

export async function checkModel(host: Host, { offline, signal }: CheckOptions): Promise<Check> {
  const fix = `Check the model section of ${host.home.configFile}, and its key with: postern auth status`;
  let model: Model;
  try {
    model = await host.model(undefined, { signal });
  } catch (error) {
    signal.throwIfAborted();
    // The message of `no_model` is a sentence on the cause, and then what to set.
    const [, cause, advice] = /^(.+?\.)\s+(.+)$/s.exec(errorMessage(error)) ?? [];
    const verdicts = about('model', 'model');
    return errorCode(error) === 'no_model' && cause && advice
      ? verdicts.error(cause, advice)
      : verdicts.error(errorMessage(error), fix);
  }
  const verdicts = about('model', `${model.provider} ${model.name}`);
  if (offline) return verdicts.ok('is set up, and was not asked');
  const failure = await askOnce(model, signal);
  return failure === undefined ? verdicts.ok('answers') : verdicts.error(failure, fix);
}

/** Why the model gave no answer at the first try, if so. */
async function askOnce(model: Model, signal: AbortSignal): Promise<string | undefined> {
  const limit = timeLimit(ANSWER_LIMIT_MS);
  const events = model.stream(
    {
      system: 'Answer in one word.',
      messages: [{ role: 'user', content: [{ type: 'text', text: 'Say OK.' }] }],
      tools: [],
      maxTokens: ANSWER_TOKENS,
    },
    AbortSignal.any([signal, limit]),
  );
  try {
    for await (const event of events) if (event.type === 'retry') return event.reason;
    return undefined;
  } catch (error) {
    signal.throwIfAborted();
    return limit.aborted ? `no answer in ${ANSWER_LIMIT_MS / 1000} s` : errorMessage(error);
  }
}
