import { errorMessage } from '../../lib/errors.js';
import { counted } from '../../lib/text.js';
import { replyText } from '../../types/model.js';
import { takeMedia, targetOf } from '../../types/sending.js';
import { logInByChat } from './ask/login.js';
import type { Station, Visit } from './types.js';

export interface Command {
  readonly name: string;
  readonly description: string;
  readonly ownerOnly?: boolean;
  /** It does not wait behind the conversation's running turn. */
  readonly atOnce?: boolean;
  /** Gives the reply. */
  run(station: Station, visit: Visit, rest: string): Promise<string> | string;
}

export type FoundCommand = { readonly command: Command; readonly rest: string };

export const COMMANDS: readonly Command[] = [
  { name: 'new', description: 'Start a new conversation', run: startAnew },
  { name: 'stop', description: 'Stop the running turn, and drop what waits', atOnce: true, run: stop },
  { name: 'status', description: 'Show this conversation, your role and the servers', atOnce: true, run: status },
  { name: 'again', description: 'Send the last answer again', run: again },
  {
    name: 'approve',
    description: 'Allow a request: [ID] [once, session or always]',
    ownerOnly: true,
    atOnce: true,
    run: ({ board, connection }, visit, rest) => board.answerByText(visit, true, rest, connection.since),
  },
  {
    name: 'deny',
    description: 'Refuse a request: [ID] [advice]',
    ownerOnly: true,
    atOnce: true,
    run: ({ board, connection }, visit, rest) => board.answerByText(visit, false, rest, connection.since),
  },
  {
    name: 'cancel',
    description: 'Leave a question or a login',
    atOnce: true,
    run: ({ questions }, visit) => (questions.cancel(visit) ? 'Cancelled.' : 'No question is waiting.'),
  },
  { name: 'login', description: 'Log in to an MCP server: SERVER', ownerOnly: true, atOnce: true, run: logInByChat },
  { name: 'reload-mcp', description: 'Read the config again', ownerOnly: true, atOnce: true, run: reload },
  { name: 'help', description: 'List the commands', atOnce: true, run: help },
];

const ALIASES = new Map([
  ['start', 'help'],
  ['reset', 'new'],
]);

/** `!new` is for Slack, which keeps `/new` to itself. Other text that starts with a slash may be a path. */
export function findCommand(text: string): FoundCommand | undefined {
  const [, typed = '', rest = ''] = /^[/!]([\w-]+)(?:\s+(.*))?$/s.exec(text.trim()) ?? [];
  const name = typed.toLowerCase().replaceAll('_', '-');
  const command = COMMANDS.find((known) => known.name === (ALIASES.get(name) ?? name));
  return command && { command, rest };
}

export async function runCommand(station: Station, visit: Visit, { command, rest }: FoundCommand): Promise<void> {
  const { host, engine, signal } = station;
  const reply = async (): Promise<string> => {
    if (!command.ownerOnly || visit.who.role === 'owner') return command.run(station, visit, rest);
    host.log('info', `${visit.who.id} is a guest, and may not use /${command.name}`);
    return `Only an owner can use /${command.name}.`;
  };
  const text = await reply().catch((error: unknown) => {
    signal.throwIfAborted();
    return visit.who.role === 'owner' ? host.redactor.redact(errorMessage(error)) : 'That did not work.';
  });
  await engine.post({ to: visit.to, text, key: `command:${visit.id}` });
}

function help(_station: Station, { who }: Visit): string {
  const usable = COMMANDS.filter(({ ownerOnly }) => !ownerOnly || who.role === 'owner');
  const lines = usable.map(({ name, description }) => `- /${name}: ${description}`);
  return `Write to me, or send a picture or a file. Commands start with / or !\n\n${lines.join('\n')}`;
}

async function startAnew({ host }: Station, { chat }: Visit): Promise<string> {
  const { conversationId } = await host.store.chats.touch(chat);
  await host.store.chats.restart(chat.sessionKey);
  await host.servers.endConversation(conversationId);
  return 'This is a new conversation.';
}

function stop({ queues, questions }: Station, visit: Visit): string {
  const stopped = queues.stop(visit.chat.sessionKey);
  if (!questions.cancel(visit) && stopped === 0) return 'Nothing is running.';
  return stopped > 1 ? `Stopped, and dropped ${counted(stopped - 1, 'waiting message')}.` : 'Stopped.';
}

async function again({ host, platform }: Station, { chat }: Visit): Promise<string> {
  const messages = await host.store.conversations.messages((await host.store.chats.touch(chat)).conversationId);
  const said = messages.map((message) => (message.role === 'assistant' ? takeMedia(replyText(message)).text : ''));
  return said.findLast((text) => platform.render(text).length > 0) ?? 'There is no answer in this conversation yet.';
}

async function status({ host, queues, agent }: Station, { who, chat, to }: Visit): Promise<string> {
  const { conversationId, inputTokens, outputTokens } = await host.store.chats.touch(chat);
  const waiting = queues.length(chat.sessionKey);
  const lines = [
    `You: \`${who.id}\`, ${who.role}, with ${counted(host.toolbox.list(who).length, 'tool')}`,
    `This chat: \`${targetOf(to)}\``,
    `Conversation: \`${conversationId}\`, ${inputTokens} tokens in and ${outputTokens} out`,
    waiting > 0 ? `A turn is running, with ${counted(waiting - 1, 'message')} waiting` : 'No turn is running',
  ];
  if (who.role === 'owner' && agent) {
    lines.push(
      `Model: ${await host.model().then(
        ({ name }) => `\`${name}\``,
        () => 'none is set up',
      )}`,
    );
    for (const { name, enabled, status: state } of host.servers.reports()) {
      const next = state === 'needsLogin' ? `. Send: /login ${name}` : '';
      lines.push(`Server \`${name}\`: ${enabled ? state + next : 'disabled'}`);
    }
  }
  return lines.map((line) => `- ${line}`).join('\n');
}

async function reload({ host }: Station): Promise<string> {
  const reloaded = await host.reload().catch((cause: unknown) => {
    throw new Error(`${errorMessage(cause)}\nThe old config stays in force.`, { cause });
  });
  const kinds = ['added', 'removed', 'changed', 'unchanged'] as const;
  return `Reloaded.\n${kinds.map((kind) => `- ${kind}: ${reloaded[kind].join(', ') || 'none'}`).join('\n')}`;
}
