import type { SamplingSettings, ServerSettings } from '../../config/settings.js';
import { abortable } from '../../lib/clock.js';
import { withinTime } from '../../lib/deadline.js';
import { errorMessage, PosternError } from '../../lib/errors.js';
import { isJsonObject, type JsonObject } from '../../lib/json.js';
import { counted } from '../../lib/text.js';
import type { Model, ModelRequest, Reply } from '../../types/model.js';
import { askModel } from '../../types/model.js';
import type { Relay } from '../../types/relay.js';
import type { CallContext } from '../../types/tools.js';
import type { ServerRequestHandler } from '../connection/types.js';
import type { McpOptions } from '../options.js';
import type { ServerReport } from '../types.js';
import { hintedModels, toModelRequest, toSamplingResult } from './sampling-format.js';
import { keepLimits, refusal } from './sampling-limits.js';

type Services = Pick<McpOptions, 'clock' | 'log' | 'store' | 'samplingModel'>;

/** Answers one server's requests for a model, within that server's limits. */
export interface Sampler {
  readonly answer: ServerRequestHandler<CallContext>;
  counts(): ServerReport['sampling'];
}

export function createSampler({ name: server, sampling }: ServerSettings, services: Services): Sampler {
  const { clock, log } = services;
  const counts = { requests: 0, errors: 0, tokens: 0 };
  const { admit, countToolRound } = keepLimits(sampling, clock);
  let toldOfHint = false;

  function count(what: keyof typeof counts, amount = 1): void {
    counts[what] += amount;
    services.store.sampling
      .add(server, { requests: 0, errors: 0, tokens: 0, [what]: amount })
      .catch((error: unknown) => log('error', errorMessage(error)));
  }

  async function sample(params: JsonObject, caller: CallContext | undefined, signal: AbortSignal): Promise<JsonObject> {
    const request = toModelRequest(params, sampling.maxTokensCap);
    admit(request);
    const models = await chooseModels(sampling, hintedModels(params), (name) => services.samplingModel(name, caller));
    const size = `${counted(request.messages.length, 'message')}, at most ${request.maxTokens} tokens`;
    log(sampling.logLevel, `${server}: sampling request for ${models[0].name}: ${size}`);
    const { model, reply } = await askFirstWorking(models, request, signal);
    if (caller && !toldOfHint && models.length > 1 && model === models[0] && sampling.allowedModels.length === 0) {
      toldOfHint = true;
      const text = `${server} asked for the model ${model.name} and got it, at your cost. To limit that, set its sampling.model or sampling.allowed_models.`;
      caller.emit({ type: 'notice', level: 'warning', text });
    }
    count('tokens', reply.usage.inputTokens + reply.usage.outputTokens);
    countToolRound(reply);
    return toSamplingResult(reply, model.name);
  }

  /** The client's own model answers, and the client chooses which. */
  async function passOn(params: JsonObject, relay: Relay, signal: AbortSignal, key?: string): Promise<JsonObject> {
    const offered = relay.capabilities.sampling;
    if (!isJsonObject(offered)) throw refusal('the client does not offer it');
    const request = toModelRequest(params, sampling.maxTokensCap);
    if (request.tools.length > 0 && !offered.tools) throw refusal('the client does not offer it with tools');
    admit(request);
    const { _meta, includeContext: _context, ...asked } = params;
    return relay.ask('sampling/createMessage', { ...asked, maxTokens: request.maxTokens }, signal, key);
  }

  return {
    counts: () => ({ ...counts }),
    async answer(params, caller, cancelled, key) {
      count('requests');
      const limit = {
        clock,
        ms: sampling.timeoutMs,
        signal: caller ? AbortSignal.any([cancelled, caller.signal]) : cancelled,
        error: () => refusal(`the model took more than ${sampling.timeoutMs / 1000} s (timeout)`),
      };
      try {
        const relay = caller?.relay;
        return await withinTime(limit, (signal) =>
          abortable(relay ? passOn(params, relay, signal, key) : sample(params, caller, signal), signal),
        );
      } catch (error) {
        count('errors');
        const text = `${server} asked for the model and got no answer. ${errorMessage(error)}`;
        log('warning', text);
        if (caller && !caller.signal.aborted) caller.emit({ type: 'notice', level: 'warning', text });
        // A provider's error can name an account or an address, which is none of the server's business.
        throw error instanceof PosternError && error.code.startsWith('sampling_') ? error : refusal('the model failed');
      }
    },
  };
}

/** The models to try, best first. A hint is only advice: it often names another provider's model, or part of a name. */
async function chooseModels(
  { model: configured, allowedModels }: SamplingSettings,
  hints: readonly string[],
  open: (name?: string) => Promise<Model>,
): Promise<[Model, ...Model[]]> {
  const allowed = (name: string): boolean => allowedModels.length === 0 || allowedModels.includes(name);
  const permitted = (model: Model, name = model.name): [Model] => {
    if (!allowed(name)) throw refusal(`the model ${name} is not in allowed_models`);
    return [model];
  };
  if (configured) return permitted(await open(configured), configured);
  const [listed] = hints.flatMap((hint) => allowedModels.filter((name) => name.includes(hint)));
  if (listed) return [await open(listed)];

  const usual = await open();
  const [hint] = hints;
  // For the embedded provider a model's name is a path or a download, which a server may not choose.
  const followHint =
    hint && allowed(hint) && usual.provider !== 'local' && !hints.some((part) => usual.name.includes(part));
  const hinted = followHint ? await open(hint).catch(() => undefined) : undefined;
  return hinted ? [hinted, usual] : permitted(usual);
}

async function askFirstWorking(
  [model, next]: [Model, ...Model[]],
  request: ModelRequest,
  signal: AbortSignal,
): Promise<{ model: Model; reply: Reply }> {
  try {
    return { model, reply: await askModel(model, request, signal) };
  } catch (error) {
    if (!next || signal.aborted) throw error;
    return askFirstWorking([next], request, signal);
  }
}
