import { PosternError } from '../../../../lib/errors.js';
import { isJsonObject, type JsonObject, parseJsonExactly } from '../../../../lib/json.js';
import { oneLine } from '../../../../lib/text.js';
import { callServerTool, resultText } from '../../../../servers/call.js';
import type { HostEvent } from '../../../../types/events.js';
import { progressCount } from '../../../../types/events.js';
import type { Invocation } from '../../command.js';
import { readStdin } from '../../stdin.js';
import { withLogin } from './with-login.js';

const MAX_INPUT_MEBIBYTES = 64;

interface Request {
  readonly server: string;
  readonly tool: string;
  readonly pairs: readonly string[];
  readonly input?: string;
  readonly json?: boolean;
}

export async function call(invocation: Invocation, request: Request): Promise<number> {
  invocation.requireOwner('call a tool directly');
  const { signal, interactive } = invocation;
  // Values stay text here. The toolbox converts them by the tool's schema, so `id=007` keeps its zeros.
  const args = { ...(await readInput(request.input, signal)), ...Object.fromEntries(request.pairs.map(readPair)) };
  const host = await invocation.openHost();
  const prompter = interactive ? (await import('../../ask/prompter.js')).terminalPrompter() : undefined;
  const context = host.ownerContext({ signal, prompter, emit: (event) => show(event, invocation) });
  const { server, tool } = request;
  const result = await withLogin(invocation, host, server, () => callServerTool(host, { server, tool, args }, context));
  const text = resultText(result);
  if (request.json) invocation.printJson(result);
  else if (result.isError) invocation.tell(text || `${request.tool} failed without saying why.`);
  else if (text) invocation.print(text.replace(/\n$/, ''));
  return result.isError ? 1 : 0;
}

function readPair(pair: string): [string, string] {
  const at = pair.indexOf('=');
  if (at < 1) throw new PosternError('usage', `Expected key=value, got "${oneLine(pair, 80)}". For JSON, use --input.`);
  return [pair.slice(0, at), pair.slice(at + 1)];
}

async function readInput(input: string | undefined, signal: AbortSignal): Promise<JsonObject> {
  if (input === undefined) return {};
  const text = input === '-' ? await readStdin(MAX_INPUT_MEBIBYTES, signal) : input;
  const value = parseJsonExactly(text.trim());
  if (isJsonObject(value)) return value;
  throw new PosternError('usage', `--input must be a JSON object, such as {"path": "."}. Got: ${oneLine(text, 80)}`);
}

function show(event: HostEvent, { tell }: Invocation): void {
  if (event.type === 'notice') tell(event.text);
  if (event.type === 'tool_progress') tell(oneLine(`[${progressCount(event)}] ${event.message ?? ''}`, 200));
}
