// Logging in to an MCP server from a private chat.
import { errorMessage, PosternError } from '../../lib/errors.js';
import { type LoginStep, type LoginUi, login } from '../../servers/login.js';
import { fenced } from './questions.js';
import type { IncomingMessage, PlatformContext } from './types.js';

/** A redirect that is pasted too late, or in the wrong chat, must not be stored or reach the model either. */
export function isLoginRedirect(text: string): boolean {
  const words = text.trim().split(/\s+/);
  // Among other words, an address on another host is more likely the subject of a question.
  const suspects = words.length === 1 ? words : words.filter((word) => /localhost|127\.0\.0\.1|\[::1\]/.test(word));
  return suspects.some((word) => /(^|[?&;])code=/.test(word) && /(^|[?&;])state=/.test(word));
}

/** Rejects, with what to tell the owner, unless the login is finished. */
export async function logInByChat(
  context: PlatformContext,
  incoming: IncomingMessage,
  server: string,
): Promise<boolean> {
  const { host, engine, questions, signal } = context;
  if (incoming.message.room.type !== 'dm')
    throw new PosternError('usage', 'Log in from your private chat with me, where nobody else sees the address.');
  if (questions.readerFor(incoming))
    throw new PosternError('usage', 'A question or a login is still waiting. Answer it, or /cancel.');
  const say = async (text: string): Promise<void> => void (await engine.post({ to: incoming.to, text }));

  const result = await questions.hold(incoming, (lines) => {
    const ui: LoginUi = {
      signal,
      show: (step) => say(instructions(server, step)),
      tell: (text) => void say(text).catch((error) => host.log('warning', errorMessage(error))),
      async *lines(until) {
        for (;;) yield (await lines.next(until)) ?? 'skip';
      },
    };
    return login(host, server, ui);
  });
  if (result.status === 'skipped') throw new PosternError('login_skipped', `Skipped the login to ${server}.`);
  return true;
}

function instructions(server: string, step: LoginStep): string {
  const next =
    step.kind === 'device'
      ? `Enter this code there:\n${fenced(step.code)}`
      : 'Your browser will end at a page that does not load. Send me the address of that page.';
  const patience = `I wait ${Math.round(step.timeoutMs / 1000)} s, or until you /cancel.`;
  return `To log in to ${server}, open:\n\n<${step.url}>\n\n${next}\n${patience}`;
}
