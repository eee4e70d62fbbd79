import type { Host } from '../../../host.js';
import { clip, counted } from '../../../lib/text.js';
import { ownConversationsHere } from '../../../session/find.js';
import { type Message, replyText } from '../../../types/model.js';
import { style } from '../style.js';
import type { Session } from './session.js';

const RECALLED_CONVERSATIONS = 10;
const RECALLED_MESSAGES = 60;

function typedText(message: Message): string[] {
  const [first] = message.role === 'user' ? message.content : [];
  return first?.type === 'text' ? [first.text] : [];
}

/** What the owner typed in this folder before, oldest first. Deleting a conversation takes its lines out. */
export async function earlierInput(host: Host): Promise<string[]> {
  const conversations = await ownConversationsHere(host, RECALLED_CONVERSATIONS);
  const tails = conversations.map(({ id, messages }) =>
    host.store.conversations.messages(id, messages - RECALLED_MESSAGES),
  );
  return (await Promise.all(tails)).reverse().flat().flatMap(typedText);
}

/** Shows where a resumed conversation had got to, and takes up its token counts. */
export async function recap(session: Session): Promise<void> {
  const { host, screen, conversation } = session;
  const [info] = await host.store.conversations.list({ idOrTitle: conversation.id });
  if (!info) return;
  session.usage = info;
  screen.show(`Continuing "${info.title}" (${counted(info.messages, 'message')}).`, style.dim);
  const messages = await host.store.conversations.messages(info.id, info.messages - RECALLED_MESSAGES);
  const question = messages.flatMap(typedText).at(-1);
  const last = messages.at(-1);
  if (question) screen.show(`> ${clip(question, 500)}`, style.bold);
  if (last?.role === 'assistant') screen.show(`${clip(replyText(last), 2_000)}\n`);
}
