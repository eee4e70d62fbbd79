import { availableParallelism } from 'node:os';
import { errorMessage, PosternError } from '../../lib/errors.js';
import { importFile } from '../../lib/import-file.js';
import { parseJson, stringifyJson } from '../../lib/json.js';
import { oneLine, printable } from '../../lib/text.js';
import type { Reply, ReplyPart, ToolSpec, Usage } from '../../types/model.js';
import type { Turn } from '../prompt/history.js';
import type { Prompt } from '../prompt/index.js';
import type { Delta } from '../remote/api.js';
import { callGrammar } from './grammar.js';
import type { Chat, ChatItem, GenerateOptions, Llama, LlamaPackage, LoadedModel, Sequence } from './llama.js';

const DEFAULT_CONTEXT_TOKENS = 16_384;
const DEFAULT_MAX_TOKENS = 2_048;
const LEAST_ROOM_TOKENS = 128;
/** The prompt is read in slices, since only between two of them can the work be stopped. */
const SLICE_TOKENS = 64;

/** A penalty on repeats would spoil the paths and names that a call has to copy. */
const SAMPLING = { temperature: 0.2, topK: 20, topP: 0.8, repeatPenalty: false } as const;

type Loaded = { llama: Llama; model: LoadedModel; sequence: Sequence; chat: Chat; contextTokens: number };

/** One model in memory. It writes one reply at a time. */
export class Engine {
  readonly #loaded: Loaded;

  private constructor(loaded: Loaded) {
    this.#loaded = loaded;
  }

  static async load(
    entry: string,
    file: string,
    wantedTokens: number | undefined,
    signal: AbortSignal,
  ): Promise<Engine> {
    let llama: Llama | undefined;
    try {
      const { getLlama, LlamaChat } = await importFile<LlamaPackage>(entry);
      // For Apple's processors there is only the build that uses Metal.
      const gpu = process.platform === 'darwin' && process.arch === 'arm64' && 'auto';
      llama = await getLlama({ gpu, build: 'never', logLevel: 'disabled', progressLogs: false });
      const model = await llama.loadModel({ modelPath: file, loadSignal: signal });
      const contextTokens = Math.min(wantedTokens ?? DEFAULT_CONTEXT_TOKENS, model.trainContextSize);
      const threads = Math.max(1, Math.min(llama.cpuMathCores, availableParallelism()));
      const sequence = (await model.createContext({ contextSize: contextTokens, threads })).getSequence();
      return new Engine({ llama, model, sequence, chat: new LlamaChat({ contextSequence: sequence }), contextTokens });
    } catch (cause) {
      await llama?.dispose();
      signal.throwIfAborted();
      const detail = oneLine(printable(errorMessage(cause)), 300);
      const message = llama
        ? `Cannot load ${file} (${detail}). Check that it is a whole GGUF chat model, or lower model.context_length to save memory.`
        : `The embedded model's runtime does not start (${detail}). Delete ${entry.replace(/.node_modules.*/, '')} to install it afresh, or use Ollama.`;
      throw new PosternError('no_model', message, { cause });
    }
  }

  get contextTokens(): number {
    return this.#loaded.contextTokens;
  }

  /** The model writes freely until it opens a call. From there a grammar holds it to a well-formed one. */
  async reply(prompt: Prompt, emit: (delta: Delta) => void, signal: AbortSignal): Promise<Reply> {
    const { llama, chat } = this.#loaded;
    const history = transcript(prompt);
    const after = (said: string): ChatItem[] => [...history, { type: 'model', response: [said] }];
    const usage = await this.#read(after(''), signal);
    const room = Math.min(prompt.maxTokens ?? DEFAULT_MAX_TOKENS, this.contextTokens - usage.inputTokens - 16);
    const generate = (said: string, options: Partial<GenerateOptions>): ReturnType<Chat['generateResponse']> =>
      chat.generateResponse(after(said), {
        ...SAMPLING,
        ...options,
        signal,
        temperature: prompt.temperature ?? SAMPLING.temperature,
        maxTokens: Math.max(1, room - usage.outputTokens),
        onResponseChunk({ type, text, tokens }) {
          usage.outputTokens += tokens.length;
          if (text && !options.grammar) emit({ type: type ? 'reasoning' : 'text', text });
        },
      });
    const done = (stop: Reply['stop'], parts: ReplyPart[]): Reply => ({
      message: { role: 'assistant', parts },
      stop,
      usage,
    });

    const mayCall = prompt.tools.length > 0 && prompt.toolChoice !== 'none';
    const parts: ReplyPart[] = [];
    let said = '';
    if (!mayCall || prompt.toolChoice !== 'required') {
      const { response, metadata } = await generate('', {
        customStopTriggers: [CALL_TAG, RESULT_TAG, ...(prompt.stopSequences ?? [])],
      });
      said = response;
      if (said.trim()) parts.push({ type: 'text', text: said.trimEnd() });
      if (metadata.stopReason === 'maxTokens') return done('length', parts);
      if (!mayCall || metadata.customStopTrigger?.join('') !== CALL_TAG) return done('end', parts);
    }
    const grammar = await llama.createGrammar({ grammar: callGrammar(prompt.tools) });
    const { response } = await generate(`${said}${CALL_TAG}\n`, { grammar });
    const [, name, args] = /^\{"name": ?"([^"]+)", ?"arguments": ?(.*)\}$/s.exec(response.trim()) ?? [];
    if (!name || !args || parseJson(args) === undefined) return done('length', parts);
    return done('end', [...parts, { type: 'call', id: '', name, arguments: args }]);
  }

  /** Reads the prompt, but for the start that it shares with the one before. */
  async #read(history: ChatItem[], signal: AbortSignal): Promise<Usage> {
    const { model, sequence, chat } = this.#loaded;
    const tokens = chat.chatWrapper
      .generateContextState({ chatHistory: history })
      .contextText.tokenize(model.tokenizer);
    if (tokens.length + LEAST_ROOM_TOKENS > this.contextTokens) {
      throw new PosternError(
        'context_overflow',
        `The conversation and its tools take ${tokens.length} tokens, and the embedded model holds ${this.contextTokens}. ` +
          'Use /compact or /new, offer fewer tools with -t, or raise model.context_length.',
      );
    }
    const allButLast = tokens.slice(0, -1);
    await sequence.adaptStateToTokens(allButLast, false);
    const cachedTokens = sequence.nextTokenIndex;
    for (let at = cachedTokens; at < allButLast.length; at += SLICE_TOKENS) {
      signal.throwIfAborted();
      await sequence.evaluateWithoutGeneratingNewTokens(allButLast.slice(at, at + SLICE_TOKENS));
    }
    return { inputTokens: tokens.length, outputTokens: 0, cachedTokens };
  }

  close(): Promise<void> {
    return this.#loaded.llama.dispose();
  }
}

// Tools are shown, called and answered in the tags that Qwen, Hermes and SmolLM models were trained on.
const CALL_TAG = '<tool_call>';
/** A small model that writes this would go on to make up a result. */
const RESULT_TAG = '<tool_response>';

/** The conversation as plain turns, for the model's own chat template to wrap. */
function transcript({ system, tools, turns }: Prompt): ChatItem[] {
  const text = [system, tools.length > 0 && toolManual(tools)].filter(Boolean).join('\n\n');
  return [...(text ? [{ type: 'system' as const, text }] : []), ...turns.flatMap(turnItems)];
}

function toolManual(tools: readonly ToolSpec[]): string {
  const lines = tools.map(({ name, description, inputSchema: { $schema: _dialect, ...parameters } }) =>
    defuse(stringifyJson({ type: 'function', function: { name, description, parameters } })),
  );
  return [
    '# Tools',
    '',
    'You have access to the following functions:',
    '<tools>',
    ...lines,
    '</tools>',
    '',
    'When a function can do what the user asks, you MUST call it, in exactly this format:',
    callText('FUNCTION_NAME', '{"ARGUMENT": "VALUE"}'),
    'Once you have its result, answer the user in plain words.',
  ].join('\n');
}

function callText(name: string, args: string): string {
  return `${CALL_TAG}\n{"name": ${stringifyJson(name)}, "arguments": ${args}}\n</tool_call>`;
}

function turnItems(turn: Turn): ChatItem[] {
  if (turn.role === 'user') return [{ type: 'user', text: turn.text }];
  const said = turn.parts.flatMap((part) => {
    if (part.type === 'reasoning') return [];
    return part.type === 'call' ? callText(part.name, part.arguments) : part.text;
  });
  const results = turn.results.map(({ text }) => `${RESULT_TAG}\n${defuse(text)}\n</tool_response>`);
  const reply: ChatItem = { type: 'model', response: [said.join('\n')] };
  return results.length > 0 ? [reply, { type: 'user', text: results.join('\n') }] : [reply];
}

/** Keeps outside text from closing the tags around it. */
function defuse(text: string): string {
  return text.replace(/<(?=\/?(?:tools|tool_call|tool_response)>)/g, '&lt;');
}
