// A model behind HTTP: sends a request in the provider's API, and tries again where that can help.
import { sleep } from '../../lib/clock.js';
import type { Model, ModelEvent, ModelRequest, Reply } from '../../types/model.js';
import type { Endpoint } from '../endpoint.js';
import type { ModelOptions } from '../options.js';
import { ANTHROPIC, chatDialect, GEMINI, OPENAI } from '../prompt/dialect.js';
import { preparePrompt } from '../prompt/index.js';
import { openMediaCache } from '../prompt/media.js';
import type { Attempt, Delta } from './api.js';
import { chatCompletions } from './chat-completions.js';
import { explain, Failure } from './failure.js';
import { openExchange } from './http.js';
import { retryPlan } from './retries.js';
import { dropUnsupported, type UnsupportedFeatures } from './unsupported.js';

const MAX_ATTEMPTS = 24;
const STATED_CONTEXT =
  /(?:maximum (?:context|prompt) length is|context size \(|tokens > |tokens allowed \(?|\(TPM\): Limit|for model with)\s*(\d{4,})/i;

/** A model behind HTTP. After a `retry` event, the text streamed so far is void. */
export function remoteModel(
  endpoint: Endpoint,
  options: Pick<ModelOptions, 'clock' | 'home' | 'redactor' | 'fetch'>,
): Model {
  const { clock, home, redactor } = options;
  const { provider, name, api, keys } = endpoint;
  const dialect = { chat: chatDialect(name), responses: OPENAI, anthropic: ANTHROPIC, gemini: GEMINI }[api];
  const recipient = { origin: `${api}:${provider}:${name}`, dialect, redactor, mediaCache: openMediaCache(home.cache) };
  // Only what led to a reply is remembered, so a complaint that was misread costs nothing later.
  let proven: UnsupportedFeatures = { items: new Set(), fields: new Set() };
  let { contextTokens, askContextTokens } = endpoint;

  async function* stream(request: ModelRequest, signal: AbortSignal): AsyncGenerator<ModelEvent> {
    const planRetry = retryPlan(keys);
    const unsupported = structuredClone(proven);
    for (let attempts = 1; ; attempts++) {
      signal.throwIfAborted();
      const key = await keys.current();
      if (key) redactor.add(key);
      const prompt = preparePrompt(
        { ...request, maxTokens: request.maxTokens ?? endpoint.maxTokens },
        { ...recipient, refused: unsupported.items },
      );
      const outcome = yield* attempt({ endpoint, prompt, key, refusedFields: unsupported.fields }, options, signal);
      if (!(outcome instanceof Failure)) {
        proven = unsupported;
        const stated = await askContextTokens?.(signal);
        if (stated) [contextTokens, askContextTokens] = [stated, undefined];
        yield { type: 'reply', ...outcome, message: prompt.adopt(outcome.message) };
        return;
      }
      if (outcome.code === 'context_overflow') {
        contextTokens = Math.min(contextTokens, Number(STATED_CONTEXT.exec(outcome.message)?.[1] ?? contextTokens));
      }
      const dropped = dropUnsupported(outcome, prompt, unsupported);
      const retry = dropped ? { waitMs: 0, reason: dropped } : await planRetry(outcome, key);
      if (!retry || attempts >= MAX_ATTEMPTS) throw explain(outcome, endpoint, (text) => redactor.redact(text));
      yield { type: 'retry', ...retry };
      if (retry.waitMs > 0) await sleep(retry.waitMs, signal, clock);
    }
  }

  return {
    provider,
    name,
    maxTools: dialect.maxTools,
    get contextTokens() {
      return contextTokens;
    },
    stream,
  };
}

async function* attempt(
  what: Omit<Attempt, 'post'>,
  { fetch, clock }: Pick<ModelOptions, 'fetch' | 'clock'>,
  signal: AbortSignal,
): AsyncGenerator<Delta, Reply | Failure> {
  const { api } = what.endpoint;
  const send = api === 'chat' ? chatCompletions : await (await import('./ai-sdk.js')).sdkClient(api);
  const exchange = openExchange(what.endpoint, fetch, clock, signal);
  try {
    const reply = yield* send({ ...what, post: exchange.post });
    exchange.finish();
    return reply;
  } catch (error) {
    signal.throwIfAborted();
    if (error instanceof Failure) return error;
    throw error;
  } finally {
    exchange.close();
  }
}
