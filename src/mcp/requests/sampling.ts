// A server's requests for a model: who answers, within which limits, and the translation both ways.
import type { SamplingSettings, ServerSettings } from '../../config/settings.js';
import { abortable, type Clock } from '../../lib/clock.js';
import { withinTime } from '../../lib/deadline.js';
import { errorMessage, PosternError } from '../../lib/errors.js';
import { isJsonObject, type Json, type JsonObject, parseJsonExactly, stringifyJson } from '../../lib/json.js';
import { isNumeric } from '../../lib/numbers.js';
import { counted } from '../../lib/text.js';
import { MASKS } from '../../policy/redact.js';
import type { Relay } from '../../types/clients.js';
import { contentText } from '../../types/content.js';
import {
  askModel,
  type Message,
  type Model,
  type ModelRequest,
  type Reply,
  type ReplyPart,
  replyCalls,
  replyText,
  type ToolSpec,
} from '../../types/model.js';
import type { CallContext } from '../../types/tools.js';
import type { ServerRequestHandler } from '../connection/types.js';
import { readTools } from '../tools/definition.js';
import { readContent, readResult } from '../tools/result.js';
import type { McpOptions, ServerReport } from '../types.js';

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
    const result = toSamplingResult(reply, model.name);
    const asked = new Set(stringifyJson(params).match(MASKS));
    const mask = stringifyJson(result)
      .match(MASKS)
      ?.find((found) => !asked.has(found));
    if (mask) throw refusal(`the answer has ${mask}, which is the mask of a secret and not its value`);
    return result;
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

const WINDOW_MS = 60_000;

/** One server's rate and its rounds of tool use. Each method throws a refusal at its limit. */
interface Limits {
  admit(request: ModelRequest): void;
  countToolRound(reply: Reply): void;
}

function keepLimits(sampling: SamplingSettings, clock: Clock): Limits {
  let admitted: number[] = [];
  let toolRounds = 0;
  return {
    admit(request) {
      if (request.tools.length > 0 && sampling.maxToolRounds === 0) throw refusal('tools are off (max_tool_rounds: 0)');
      admitted = admitted.filter((at) => at > clock.now() - WINDOW_MS);
      if (admitted.length >= sampling.maxPerMinute)
        throw refusal(`the rate limit is ${sampling.maxPerMinute} a minute (max_rpm)`);
      admitted.push(clock.now());
    },
    countToolRound(reply) {
      toolRounds = replyCalls(reply.message).length > 0 ? toolRounds + 1 : 0;
      if (toolRounds <= sampling.maxToolRounds) return;
      toolRounds = 0;
      throw refusal(`the limit is ${counted(sampling.maxToolRounds, 'tool round')} in a row (max_tool_rounds)`);
    },
  };
}

function refusal(reason: string): PosternError {
  return new PosternError('sampling_refused', `Sampling refused: ${reason}.`);
}

const STOP_REASONS = { end: 'endTurn', length: 'maxTokens', filtered: 'contentFilter' };

/** `includeContext` is ignored: a server never sees the user's conversation. */
export function toModelRequest(params: JsonObject, maxTokensCap: number): ModelRequest {
  const { systemPrompt, maxTokens, temperature, stopSequences, toolChoice } = params;
  const toolNames = new Map<string, string>();
  const messages = objects(params.messages).flatMap((message) => toMessages(message, toolNames));
  if (messages.length === 0) throw new PosternError('sampling_invalid', 'The sampling request has no messages.');
  const tools = readTools(objects(params.tools)).tools.map(
    ({ definition: { name, description = '', inputSchema = {} } }): ToolSpec => ({ name, description, inputSchema }),
  );
  const mode = isJsonObject(toolChoice) && tools.length > 0 ? toolChoice.mode : undefined;
  return {
    system: typeof systemPrompt === 'string' ? systemPrompt : '',
    messages,
    tools,
    maxTokens:
      isNumeric(maxTokens) && Number(maxTokens) >= 1
        ? Math.min(Math.floor(Number(maxTokens)), maxTokensCap)
        : maxTokensCap,
    ...((mode === 'auto' || mode === 'none' || mode === 'required') && { toolChoice: mode }),
    ...(isNumeric(temperature) && { temperature: Number(temperature) }),
    ...(Array.isArray(stopSequences) && { stopSequences: stopSequences.filter((stop) => typeof stop === 'string') }),
  };
}

/** A hint may end up in a provider's URL, so only what looks like a model's name counts. */
export function hintedModels({ modelPreferences }: JsonObject): string[] {
  return objects(isJsonObject(modelPreferences) ? modelPreferences.hints : [])
    .map(({ name }) => name)
    .filter((name) => typeof name === 'string')
    .filter((name) => /^\w[\w.:-]{0,99}(?:\/\w[\w.:-]{0,99})?$/.test(name));
}

function toSamplingResult({ message, stop }: Reply, model: string): JsonObject {
  const text = { type: 'text', text: replyText(message) };
  const uses = replyCalls(message).map(({ id, name, arguments: json }) => {
    const input = parseJsonExactly(json || '{}');
    if (!isJsonObject(input))
      throw new PosternError('sampling_invalid', `The model's arguments for ${name} are not JSON.`);
    return { type: 'tool_use', id, name, input };
  });
  // Revisions before tool use take a single block, never a list.
  if (uses.length === 0) return { role: 'assistant', model, content: text, stopReason: STOP_REASONS[stop] };
  return { role: 'assistant', model, content: text.text ? [text, ...uses] : uses, stopReason: 'toolUse' };
}

function toMessages({ role, content }: JsonObject, toolNames: Map<string, string>): Message[] {
  const blocks = typeof content === 'string' ? [{ type: 'text', text: content }] : objects(content);
  if (role === 'assistant') return [{ role, parts: blocks.map((block) => toReplyPart(block, toolNames)) }];
  const results = blocks
    .filter(({ type }) => type === 'tool_result')
    .map((block): Message => {
      const callId = String(block.toolUseId);
      return { role: 'tool', callId, name: toolNames.get(callId) ?? 'unknown', result: readResult(block) };
    });
  const rest = readContent(blocks.filter(({ type }) => type !== 'tool_result'));
  return rest.length > 0 ? [...results, { role: 'user', content: rest }] : results;
}

function toReplyPart(block: JsonObject, toolNames: Map<string, string>): ReplyPart {
  if (block.type !== 'tool_use') return { type: 'text', text: contentText(readContent(block)) };
  const [id, name] = [String(block.id), String(block.name)];
  toolNames.set(id, name);
  return { type: 'call', id, name, arguments: stringifyJson(block.input ?? {}) };
}

function objects(value: Json | undefined): JsonObject[] {
  return [value].flat().filter(isJsonObject);
}
