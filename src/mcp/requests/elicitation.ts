import type { ServerSettings } from '../../config/settings.js';
import { abortable, type Clock } from '../../lib/clock.js';
import { errorMessage } from '../../lib/errors.js';
import { newId } from '../../lib/ids.js';
import { asObject, isJsonObject, type JsonObject } from '../../lib/json.js';
import type { Log } from '../../lib/runtime.js';
import { canElicit, type Relay } from '../../types/clients.js';
import type { InputAnswer, InputRequest, Prompter } from '../../types/prompter.js';
import type { CallContext } from '../../types/tools.js';
import { completeForm } from './form.js';

const MAX_FIELDS = 100;
const MAX_CHARACTERS = 100_000;

export interface Occasion {
  readonly server: Pick<ServerSettings, 'name' | 'elicitation'>;
  readonly caller: Pick<CallContext, 'prompter' | 'relay' | 'signal' | 'emit'> | undefined;
  readonly signal: AbortSignal;
  /** What a stateless server called the question. */
  readonly key?: string;
  readonly clock: Clock;
  readonly log: Log;
}

/** Puts a server's question to whoever caused the call. Any failure declines, and says why. */
export async function elicit(params: JsonObject, occasion: Occasion): Promise<JsonObject> {
  const { server, caller, log } = occasion;
  try {
    const request = readRequest(server.name, params);
    const answer = await ask(request, occasion);
    if (answer.action !== 'accept' || request.mode === 'url') return { action: answer.action };
    return { action: 'accept', content: completeForm(request.schema, answer.content ?? {}) };
  } catch (error) {
    const text = `${server.name} asked a question, which was declined: ${errorMessage(error)}`;
    log('info', text);
    if (caller && !caller.signal.aborted) caller.emit({ type: 'notice', level: 'warning', text });
    return { action: 'decline' };
  }
}

async function ask(request: InputRequest, { server, caller, signal, key, clock }: Occasion): Promise<InputAnswer> {
  if (!caller) throw new Error('it cannot be traced to one caller.');
  const prompter = caller.relay ? clientPrompter(caller.relay, key) : caller.prompter;
  if (!prompter) throw new Error('nobody is present to answer.');
  const { timeoutMs } = server.elicitation;
  const deadline = new AbortController();
  const expire = (): void => deadline.abort(new Error(`no answer came within ${timeoutMs / 1000} s.`));
  const cancelTimer = prompter.patient ? undefined : clock.after(timeoutMs, expire);
  const over = AbortSignal.any([signal, caller.signal, deadline.signal]);
  try {
    return await abortable(prompter.elicit(request, over), over);
  } finally {
    cancelTimer?.();
  }
}

/** To the client every question comes from postern, so the message says whose it is. */
function clientPrompter(relay: Relay, key: string | undefined): Pick<Prompter, 'patient' | 'elicit'> {
  return {
    patient: false,
    async elicit(request, signal) {
      if (!canElicit(relay.capabilities, request.mode)) throw new Error('the client cannot show it.');
      const message = `${request.server}: ${request.message}`;
      const params =
        request.mode === 'url'
          ? { mode: 'url', message, url: request.url, elicitationId: newId() }
          : { message, requestedSchema: request.schema };
      const { action, content } = await relay.ask('elicitation/create', params, signal, key);
      if (action === 'accept') return { action, content: asObject(content) };
      return { action: action === 'cancel' ? 'cancel' : 'decline' };
    },
  };
}

function readRequest(server: string, params: JsonObject): InputRequest {
  const { mode = 'form', message, url, requestedSchema: schema } = params;
  if (JSON.stringify(params).length > MAX_CHARACTERS)
    throw new Error(`it is longer than ${MAX_CHARACTERS} characters.`);
  if (typeof message !== 'string') throw new Error('it has no message.');
  if (mode === 'url') {
    const address = typeof url === 'string' && URL.canParse(url) ? new URL(url) : undefined;
    if (address?.protocol !== 'https:' && address?.protocol !== 'http:') throw new Error('its address is not http(s).');
    // The parsed form spells a look-alike host in punycode, and is what a browser would open.
    return { mode, server, message, url: address.href };
  }
  if (mode !== 'form' || !isJsonObject(schema)) throw new Error('it is neither a form nor an address.');
  if (Object.keys(schema.properties ?? {}).length > MAX_FIELDS)
    throw new Error(`it has more than ${MAX_FIELDS} fields.`);
  return { mode, server, message, schema };
}
