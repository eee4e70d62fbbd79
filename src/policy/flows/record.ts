// Notes where each text of a conversation came from, as it arrives or from the stored messages.
import { asObject, asText, type Json, parseJson, parseJsonExactly, stringifyJson } from '../../lib/json.js';
import { type Content, contentText, FORWARDED, isAttachment, type ToolResult } from '../../types/content.js';
import { type Message, replyCalls, replyText, type UserMessage } from '../../types/model.js';
import { newOrigins, type Origins, type Passage } from '../../types/origins.js';

/** What is dropped vouches for nothing, so each limit can only add a question. */
const MAX_PASSAGE_CHARS = 100_000;
const MAX_CHARS = 1_000_000;
const MAX_PASSAGES = 1_000;
const MAX_STATUS_CHARS = 200;
const MAX_SOURCES = 100;
const MAX_WORDS_CHARS = 20_000;
const MAX_USER_CHARS = 200_000;

export const THIS_MACHINE = 'a file or command';

/** Built-in tools whose results are postern's or the owner's own text. Those of any other tool are outside text. */
const OWN = new Set(
  'todo memory cronjob send_message skills_list skill_view tool_search tool_describe image_generate text_to_speech'.split(
    ' ',
  ),
);
const EDITS = new Set(['write_file', 'patch']);
const RUNS = new Set(['terminal', 'process', 'execute_code', 'delegate_task']);
/** These hand back text that a model wrote, here or in another conversation. */
const MAY_ECHO = /^(?:kanban_|session_search|browser_console|browser_vision|vision_analyze)/;
/** postern's own remarks in a user's message. */
const REMARK = /^\[(?:The file|The user undid|A note from postern\.) /;

export interface Reading {
  readonly name: string;
  /** The server's own name for it, where that is known. */
  readonly tool?: string;
  readonly args: Json;
  readonly result: ToolResult;
  /** The server, or what a built-in tool quotes. */
  readonly server?: string;
}

export function noteResult(origins: Origins, { name, tool = name, args, result, server }: Reading): void {
  const text = contentText(result.content);
  if (name === 'clarify') {
    const answer = asText(asObject(parseJson(text)).user_response);
    if (answer) noteWords(origins, answer);
    return;
  }
  if (EDITS.has(name) || RUNS.has(name)) origins.hasWritten = true;
  // With no server, a result under a server's tool is postern's refusal.
  if (!server && (OWN.has(name) || EDITS.has(name) || name.startsWith('mcp__'))) return;
  const source = server ?? (name === 'delegate_task' ? 'a sub-agent' : THIS_MACHINE);
  // The rest of a long result may be a command's.
  const mayBeLocal = !server || name === 'read_result';
  const givesLinks = mayBeLocal ? !origins.hasWritten && !result.isError : !MAY_ECHO.test(name);
  const call = { name, args: stringifyJson(args).length > MAX_PASSAGE_CHARS ? null : args, failed: !!result.isError };
  const structured = result.structuredContent && stringifyJson(result.structuredContent);
  const whole = structured && parseJson(text) === undefined ? `${structured}\n${text}` : text;
  notePassage(origins, { source, text: whole, givesLinks, call }, tool);
}

export function noteMessage(origins: Origins, { content, from }: UserMessage): void {
  const outside = (source: string, text: string): void => notePassage(origins, { source, text, givesLinks: true });
  if (from !== undefined) {
    outside(from, contentText(content));
    return;
  }
  const isTyped = (block: Content): boolean => block.type === 'text' && !isAttachment(block);
  const texts = content.filter(isTyped).map((block) => contentText([block]));
  const [typed = '', ...forwarded] = texts
    .filter((text) => !REMARK.test(text))
    .join('\n')
    .split(FORWARDED);
  noteWords(origins, typed);
  if (forwarded.length > 0) outside('a forwarded message', forwarded.join('\n'));
  for (const block of content) if (!isTyped(block)) outside('an attachment', contentText([block]));
}

/** Starts afresh from all of a conversation's stored messages. A summary is not among them. */
export function noteStored(origins: Origins, messages: readonly Message[]): void {
  const { sources: _sources, suspicious: _suspicious, ...empty } = newOrigins();
  Object.assign(origins, empty, { messages: messages.length });
  const calls = new Map<string, string>();
  for (const message of messages) {
    if (message.role === 'user') noteMessage(origins, message);
    else if (message.role === 'tool')
      noteResult(origins, { ...message, args: parseJsonExactly(calls.get(message.callId) ?? '') ?? null });
    else {
      for (const call of replyCalls(message)) calls.set(call.id, call.arguments);
      const text = replyText(message);
      if (message.aside && !text.endsWith('[interrupted]'))
        notePassage(origins, { source: 'a message from elsewhere', text, givesLinks: false });
    }
  }
}

function noteWords(origins: Origins, text: string): void {
  if (!text.trim()) return;
  origins.spoken++;
  const { words } = origins;
  words.push(start(text, MAX_WORDS_CHARS));
  let chars = words.reduce((sum, message) => sum + message.length, 0);
  if (chars <= MAX_USER_CHARS && words.length <= MAX_PASSAGES) return;
  origins.words = [...words];
  while (chars > MAX_USER_CHARS / 2 || origins.words.length > MAX_PASSAGES / 2)
    chars -= origins.words.shift()?.length ?? 0;
}

/** A copy, since a slice would keep the whole of a long text alive. */
function start(text: string, length: number): string {
  return text.length > length ? structuredClone(text.slice(0, length)) : text;
}

function notePassage(origins: Origins, given: Omit<Passage, 'spoken' | 'isFirst'>, tool?: string): void {
  const passage = {
    ...given,
    text: start(given.text, MAX_PASSAGE_CHARS),
    spoken: origins.spoken,
    isFirst: origins.sources.size === 0,
  };
  origins.statusWords &&= statusWordsWith(origins.statusWords, given.text, tool);
  if (origins.sources.size < MAX_SOURCES) origins.sources.add(passage.source);
  origins.passages.push(passage);
  origins.chars += sizeOf(passage);
  if (origins.chars <= MAX_CHARS && origins.passages.length <= MAX_PASSAGES) return;
  // Half goes at once, since the index is then built again.
  const kept = [...origins.passages];
  while (origins.chars > MAX_CHARS / 2 || kept.length > MAX_PASSAGES / 2) origins.chars -= sizeOf(kept.shift());
  origins.passages = kept;
}

/** Figures, the tool's own name and one short word in all cannot tell a model what to do. */
function statusWordsWith(words: Set<string>, text: string, tool: string | undefined): Set<string> | null {
  if (!tool || text.length > MAX_STATUS_CHARS || /[^\s\x20-\x7e]/.test(text)) return null;
  const own = new Set(tool.toLowerCase().match(/[a-z]+/g));
  for (const word of text.toLowerCase().match(/[a-z]+/g) ?? []) if (!own.has(word)) words.add(word);
  return words.size <= 1 && [...words].every(({ length }) => length <= 4) ? words : null;
}

function sizeOf(passage: Passage | undefined): number {
  return passage ? passage.text.length + (passage.call ? stringifyJson(passage.call.args).length : 0) : 0;
}
