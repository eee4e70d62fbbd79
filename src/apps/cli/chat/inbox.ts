import { errorMessage } from '../../../lib/errors.js';
import { style } from '../style.js';
import { attachmentsOf } from './attachments.js';
import { type Session, sendMessage } from './session.js';
import { runOwnCommand } from './shell.js';
import { parseSlash } from './slash.js';

const MAX_QUEUED = 50;

/** What the user has typed, dealt with one entry at a time. */
export class Inbox {
  readonly queued: string[] = [];
  readonly #session: () => Session;
  #running: { stop: AbortController; done: Promise<void> } | undefined;

  constructor(session: () => Session) {
    this.#session = session;
  }

  get busy(): boolean {
    return this.#running !== undefined;
  }

  add(text: string): void {
    const session = this.#session();
    if (this.busy && parseSlash(session, text)?.command.atOnce) void handle(session, text, session.invocation.signal);
    else if (this.queued.length >= MAX_QUEUED) session.screen.restore(text);
    else this.queued.push(text);
    this.#next();
  }

  /** What was queued goes back to the editor: it was written for a turn that did not finish. */
  interrupt(): Promise<void> | undefined {
    if (this.queued.length > 0) this.#session().screen.restore(this.queued.splice(0).join('\n'));
    this.#running?.stop.abort();
    return this.#running?.done;
  }

  #next(): void {
    const text = this.busy ? undefined : this.queued.shift();
    if (text === undefined) return;
    const stop = new AbortController();
    const done = handle(this.#session(), text, stop.signal).then(() => {
      this.#running = undefined;
      this.#session().screen.refresh();
      this.#next();
    });
    this.#running = { stop, done };
  }
}

async function handle(session: Session, text: string, signal: AbortSignal): Promise<void> {
  const { screen, host } = session;
  screen.show(`> ${text}`, style.bold);
  try {
    const slash = parseSlash(session, text);
    if (slash) await slash.command.run(session, slash.rest, signal);
    else if (text.startsWith('!')) await runOwnCommand(session, text.slice(1), signal);
    else {
      const attached = await attachmentsOf(session, text, signal);
      return await sendMessage(session, { typed: [{ type: 'text', text }], attached }, signal);
    }
  } catch (error) {
    screen.show(signal.aborted ? 'Interrupted.' : host.redactor.redact(errorMessage(error)), style.red);
  }
  screen.show('');
}
