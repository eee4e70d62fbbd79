// Masks in calls. One that returns to where a server showed it becomes its value again, and any other stops the call.
import { PosternError } from '../lib/errors.js';
import { type Json, type JsonObject, mapStrings, parseJson } from '../lib/json.js';
import { once } from '../lib/once.js';
import type { Masked, Redactor } from '../lib/runtime.js';
import { MASK, MASKS } from '../policy/redact.js';
import { type Address, addressOf, mayReturn, nameBefore, type Spot, spotOf } from '../policy/secrets/returns.js';
import { contentText, type ToolResult } from '../types/content.js';
import type { Message } from '../types/model.js';
import type { CallContext, Tool } from '../types/tools.js';
import { HiddenLines } from './hidden-lines.js';

export interface MaskOptions {
  readonly redactor: Redactor;
  /** Knows only postern's own secrets. */
  readonly exactRedactor: Redactor;
  /** What a conversation has said so far, in this process or another. */
  messagesOf(conversationId: string): Promise<readonly Message[]>;
}

/** A value as a server showed it. `escaped` is for one inside JSON text. */
type Sighting = { value: string; address: Address; spot: Spot; isOwn: boolean; escaped: boolean };

/** What one conversation has been shown. It is kept in memory only, so a mask from another process is refused. */
type Seen = {
  hidden: HiddenLines;
  sightings: Map<string, Sighting[]>;
  maskedNames: Set<string>;
  literalNames: Set<string>;
};

export type Caller = Pick<CallContext, 'principal' | 'conversationId'> & { typedByOwner?: boolean };

/** `text` is `given` without its hidden characters. */
export type Watch = (text: string, field: string, secrets: readonly Masked[], given: string) => void;

const MAX_CONVERSATIONS = 200;
const MAX_MASKS = 2000;
const MAX_SIGHTINGS = 20;
/** Also a mask that was escaped for a URL or a pattern. */
const ANY_FORM = /REDACTED-[0-9a-f]{8}/g;
const ANY_MASK = /\[REDACTED(-[0-9a-f]{8})?\]/g;
/** The file tools hold a mask against the file itself. The others hand their text only to a model or to the user's eyes. */
const LEFT_TO_THE_TOOL =
  /^(?:write_file\.content|patch\.(?:old_string|new_string|patch)|(?:delegate_task|todo|clarify)\..*)$/;

export class Masks {
  readonly #options: MaskOptions;
  readonly #conversations = new Map<string, Seen>();
  /** Masks whose values the redactor knows only because they went back to a server. */
  readonly #returned = new Set<string>();

  constructor(options: MaskOptions) {
    this.#options = options;
  }

  /** Gives what notes the secrets in each text of a server's result. */
  watch({ mcp }: Tool, args: JsonObject, caller: Caller): Watch {
    const file = once(() => fileKey(mcp, args));
    return (text, field, secrets, given) => {
      if (file()) this.#seenIn(caller).hidden.note(file(), given, text);
      if (!mcp || (secrets.length === 0 && !text.includes('[REDACTED-'))) return;
      const { sightings } = this.#seenIn(caller);
      // Text that already looks like a mask, as from another postern, goes back as it came.
      const literal = [...text.matchAll(MASKS)].map(({ 0: mask, index }) => ({ start: index, value: mask, mask }));
      const address = addressOf(args);
      const isJson = once(() => parseJson(text) !== undefined);
      for (const { start, value, mask } of [...secrets, ...literal].slice(0, MAX_MASKS)) {
        const sighting = {
          value,
          address: { ...address, files: fileAt(text, start, address.files) },
          spot: spotOf(text, field, start, value.length),
          isOwn: !this.#returned.has(mask) && this.#options.exactRedactor.redact(value) !== value,
          escaped: value.includes('\\') && isJson(),
        };
        const key = `${mcp.server} ${mcp.identity} ${mask}`;
        const others = (sightings.get(key) ?? []).filter((other) => JSON.stringify(other) !== JSON.stringify(sighting));
        // A slice of a string would keep the whole result in memory.
        keepNewest(sightings, key, [structuredClone(sighting), ...others].slice(0, MAX_SIGHTINGS), MAX_MASKS);
      }
    };
  }

  /** Notes under which names a result shows masks. */
  shown(result: ToolResult, caller: Caller): void {
    const text = contentText(result.content);
    if (text.includes('[REDACTED')) noteNames(text, this.#seenIn(caller));
  }

  /** The arguments to run a call with: `args` itself where there is nothing to restore. */
  async restore(tool: Tool, args: JsonObject, caller: Caller): Promise<JsonObject> {
    const unmasked = await this.#unmask(tool, args, caller);
    const file = caller.typedByOwner ? '' : fileKey(tool.mcp, args);
    return file ? this.#seenIn(caller).hidden.restore(file, unmasked) : unmasked;
  }

  async #unmask(tool: Tool, args: JsonObject, caller: Caller): Promise<JsonObject> {
    const texts: [text: string, field: string][] = [];
    mapStrings(args, (text, field) => {
      if (text.includes('REDACTED')) texts.push([text, field]);
      return text;
    });
    if (texts.length === 0) return args;
    const { mcp, name } = tool;
    if (!caller.typedByOwner) await this.#refuseBare(texts, caller);
    if (!mcp) {
      for (const [text, field] of texts) if (!LEFT_TO_THE_TOOL.test(`${name}.${field}`)) refuseMasks(name, text);
      return args;
    }

    const { sightings } = this.#seenIn(caller);
    const address = addressOf(args);
    const returned = new Map<string, string>();
    const restored = mapStrings(args, (text, field) => {
      const [altered] = text.replace(MASKS, '').match(ANY_FORM) ?? [];
      if (altered) throw refusal(`[${altered}]`, 'it works only exactly as it was shown');
      return text.replace(MASKS, (mask, at: number) => {
        const all = sightings.get(`${mcp.server} ${mcp.identity} ${mask}`);
        if (!all) throw refusal(mask, `${mcp.server} has not shown it here since postern started`);
        const spot = spotOf(text, field, at, mask.length);
        const value = all
          .filter((from) => mayReturn(from, { address, spot }, from.isOwn))
          .map((from) => spelt(from, text, mask))
          .find((found) => found !== undefined);
        if (value === undefined) throw refusal(mask, `this is not the place where ${mcp.server} showed it`);
        if (value !== mask && !all.some(({ isOwn }) => isOwn)) returned.set(mask, value);
        return value;
      });
    });
    // The server may repeat a value in an answer or its log, without the name that gave it away.
    for (const [mask, value] of returned) {
      this.#returned.add(mask);
      this.#options.redactor.add(value);
    }
    return restored as JsonObject;
  }

  /** `[REDACTED]` is plain text, unless it stands under a name that has shown a mask and nobody has really written it. */
  async #refuseBare(texts: readonly [string, string][], caller: Caller): Promise<void> {
    const used = newSeen();
    for (const [text, field] of texts) noteNames(text === MASK ? `${field}=${text}` : text, used);
    if (used.literalNames.size === 0) return;
    const seen = this.#seenIn(caller);
    // Masks once had no id, so only a result of this process shows that the plain word is really there.
    const stored = { ...seen, literalNames: seen.maskedNames };
    for (const message of await this.#options.messagesOf(caller.conversationId)) {
      if (message.role === 'tool') noteNames(contentText(message.result.content), stored);
      if (message.role !== 'user') continue;
      const said = contentText(message.content);
      if (said.includes(MASK)) return;
      noteNames(said, seen);
    }
    const name = [...used.literalNames].find((one) => seen.maskedNames.has(one) && !seen.literalNames.has(one));
    if (name === undefined) return;
    throw new PosternError(
      'masked_secret',
      `Nothing was run: this would put the text ${MASK} where ${name} has a real secret. Read it again, and write its ` +
        'mask whole, with its id, to the file or server that showed it. For an example, use another placeholder.',
    );
  }

  #seenIn({ principal, conversationId, typedByOwner }: Caller): Seen {
    // The owner's own calls, and those of a client without a session, are each a conversation of their own.
    const key = typedByOwner || (principal.role === 'client' && !principal.parent) ? principal.id : conversationId;
    const seen = this.#conversations.get(key) ?? newSeen();
    keepNewest(this.#conversations, key, seen, MAX_CONVERSATIONS);
    return seen;
  }
}

/** Empty unless the call is about one file of a server. */
function fileKey(mcp: Tool['mcp'], args: JsonObject): string {
  if (!mcp) return '';
  const { files, ids } = addressOf(args);
  return files.length === 1 ? JSON.stringify([mcp.server, mcp.identity, files, Object.entries(ids).sort()]) : '';
}

function newSeen(): Seen {
  return { hidden: new HiddenLines(), sightings: new Map(), maskedNames: new Set(), literalNames: new Set() };
}

function noteNames(text: string, { maskedNames, literalNames }: Seen): void {
  let left = MAX_MASKS;
  for (const { 1: id, index } of text.matchAll(ANY_MASK)) {
    if (left-- === 0) return;
    const names = id ? maskedNames : literalNames;
    const name = nameBefore(text, index);
    if (name && names.size < MAX_MASKS) names.add(name);
  }
}

function keepNewest<T>(map: Map<string, T>, key: string, value: T, limit: number): void {
  map.delete(key);
  map.set(key, value);
  const [oldest] = map.keys();
  if (map.size > limit && oldest !== undefined) map.delete(oldest);
}

/** A result with several files in it heads each with its path. Where it does not, no file can be told to be the one. */
function fileAt(text: string, at: number, files: readonly string[]): readonly string[] {
  if (files.length < 2) return files;
  const heads = files.map((file) => `\n${text}`.lastIndexOf(`\n${file}:`, at));
  return [files[heads.findIndex((head) => head >= 0 && head === Math.max(...heads))] ?? ''];
}

/** A value that JSON text showed with escapes keeps them in JSON text, and loses them as a whole argument. */
function spelt({ value, escaped }: Sighting, text: string, mask: string): string | undefined {
  if (!escaped || parseJson(text) !== undefined) return value;
  const plain: Json | undefined = text === mask ? parseJson(`"${value}"`) : undefined;
  return typeof plain === 'string' ? plain : undefined;
}

export function refuseMasks(tool: string, text: string): void {
  const [id] = text.match(ANY_FORM) ?? [];
  if (id) throw refusal(`[${id}]`, `${tool} would get the mask and not the secret`);
}

function refusal(mask: string, why: string): PosternError {
  return new PosternError(
    'masked_secret',
    `Nothing was run: ${mask} is the mask of a secret, and ${why}. A mask becomes its value only in the file or record ` +
      'that it came from: read that again, and write it back with the same server, or with patch or write_file. ' +
      'Elsewhere leave it out, refer to a variable, or ask the user to fill the value in.',
  );
}
