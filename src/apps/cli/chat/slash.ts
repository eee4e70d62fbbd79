import { existsSync } from 'node:fs';
import type { ModelChoice } from '../../../host.js';
import { PosternError } from '../../../lib/errors.js';
import { nearest, oneLine, visible } from '../../../lib/text.js';
import type { ModelOptions } from '../../../model/index.js';
import { knownProvider } from '../../../model/providers.js';
import { yesOrNo } from '../../../session/ask/dialogue.js';
import { NO_USAGE } from '../../../types/model.js';
import { progressLine } from '../ask/setup.js';
import { table } from '../format.js';
import { reloadServers, runPrompt, showResources, showServers } from './server-commands.js';
import type { Session } from './session.js';

export interface SlashCommand {
  readonly name: string;
  readonly takes?: string;
  readonly help: string;
  /** It only shows something, so it need not wait for the turn to end. */
  readonly atOnce?: boolean;
  run(session: Session, rest: string, signal: AbortSignal): void | Promise<void>;
}

const KEYS = `@file or @server:uri attaches it, and Tab completes a path. !COMMAND runs a command of your own.
Enter sends; Shift-Enter, Alt-Enter or \\ then Enter starts a new line. Up and Down recall earlier messages.
What you type during a turn is queued. Esc or Ctrl-C interrupts. Ctrl-D quits.`;

const OWN: readonly SlashCommand[] = [
  { name: 'help', help: 'Show this', atOnce: true, run: showHelp },
  { name: 'tools', help: 'List the tools that the model has', atOnce: true, run: showTools },
  {
    name: 'mcp',
    help: 'Show each server: its state, withheld or changed tools, sampling',
    atOnce: true,
    run: showServers,
  },
  { name: 'resources', takes: '[SERVER]', help: 'List the resources that can be attached', run: showResources },
  { name: 'reload-mcp', help: 'Apply the config file as it is now', run: reloadServers },
  { name: 'login', takes: 'SERVER', help: 'Log in to a server', run: logIn },
  { name: 'model', takes: '[PROVIDER] [NAME]', help: 'Show the model, or switch to another', run: switchModel },
  { name: 'new', help: 'Start a new conversation', run: startAfresh },
  { name: 'compact', help: 'Replace the history with a summary', run: compact },
  { name: 'usage', help: 'Show the tokens used', atOnce: true, run: showUsage },
  { name: 'undo', help: "Revert the last turn's file edits", run: undo },
  { name: 'quit', help: 'Leave', atOnce: true, run: (session) => session.quit() },
];

/** Our own, then each server's prompts as `/server:prompt`. */
export function slashCommands({ host }: Session): SlashCommand[] {
  const prompts = host.servers.prompts().map(
    (prompt): SlashCommand => ({
      name: `${prompt.server}:${prompt.name}`.replace(/[\s/]/g, '_'),
      takes: prompt.arguments.map(({ name, required }) => (required ? `${name}=` : `[${name}=]`)).join(' '),
      help: prompt.description ?? `A prompt of ${prompt.server}`,
      run: (session, rest, signal) => runPrompt(session, prompt, rest, signal),
    }),
  );
  return [...OWN, ...prompts];
}

/** Undefined for a message, which may well start with a path. */
export function parseSlash(session: Session, text: string): { command: SlashCommand; rest: string } | undefined {
  const [, name, rest = ''] = /^\/([^\s/]+)(?:\s+(.*))?$/s.exec(text) ?? [];
  if (name === undefined) return undefined;
  const commands = slashCommands(session);
  const known = commands.find((command) => command.name === (name === 'exit' ? 'quit' : name));
  if (!known && existsSync(`/${name}`)) return undefined;
  const refuse = (): never => {
    const guess = nearest(
      name,
      commands.map((command) => command.name),
    );
    throw new PosternError(
      'usage',
      `There is no command /${name}. ${guess ? `Did you mean /${guess}?` : 'See /help.'}`,
    );
  };
  return { command: known ?? { name, help: '', atOnce: true, run: refuse }, rest };
}

function showHelp(session: Session): void {
  const rows = slashCommands(session).map(({ name, takes = '', help }) => [
    oneLine(visible(`/${name} ${takes}`), 50),
    oneLine(visible(help), 70),
  ]);
  session.screen.show(`${table(rows)}\n\n${KEYS}`);
}

function showTools({ host, conversation, model, screen }: Session): void {
  const tools = host.toolbox.list(conversation.principal);
  const groups = [...new Set(tools.map(({ toolset }) => toolset))].map((toolset) => {
    const own = tools.filter((tool) => tool.toolset === toolset);
    return `${toolset}\n${table(own.map(({ name, description }) => [`  ${name}`, oneLine(description, 60)]))}`;
  });
  screen.show(groups.join('\n') || 'The model has no tools.');
  const inView = new Set(host.toolbox.offer(conversation.principal, model));
  const hidden = tools.filter((tool) => !inView.has(tool)).length;
  if (hidden > 0) screen.show(`The model reaches ${hidden} of these through tool_search.`);
}

function showUsage({ usage, contextUsed, model, conversation, screen }: Session): void {
  screen.show(
    table([
      ['conversation', conversation.id],
      ['input tokens', `${usage.inputTokens}, of which ${usage.cachedTokens} cached`],
      ['output tokens', String(usage.outputTokens)],
      ['context', `${contextUsed} of ${model.contextTokens} tokens`],
    ]),
  );
}

async function switchModel(session: Session, rest: string, signal: AbortSignal): Promise<void> {
  const [first, second] = rest.split(/\s+/);
  if (first) {
    const choice = second ? { provider: first, name: second } : choiceOf(session, first);
    const { host, screen } = session;
    const setup: ModelOptions['setup'] = {
      confirm: async (question) => (await screen.ask(yesOrNo(question), signal)) === true,
      progress: (label, done, total) => screen.showProgress(progressLine(label, done, total)),
    };
    session.model = await host.model(choice, { setup, signal }).finally(() => screen.showProgress(undefined));
    session.modelChoice = choice;
  }
  const { name, provider, contextTokens } = session.model;
  session.screen.show(`The model is ${name} from ${provider}, with a context of ${contextTokens} tokens.`);
}

/** One word is a provider, `provider:model` as `-m` takes it, or another model of the provider in use. */
function choiceOf({ host, model }: Session, word: string): ModelChoice {
  const isProvider = (name: string): boolean =>
    name === 'local' || knownProvider(name) !== undefined || Object.hasOwn(host.config.settings.providers, name);
  const [provider = '', ...name] = word.split(':');
  if (!isProvider(provider)) return { provider: model.provider, name: word };
  return { provider, name: name.join(':') || undefined };
}

async function startAfresh(session: Session): Promise<void> {
  const { host, conversation } = session;
  session.conversation = host.conversation(conversation.principal);
  session.briefing = undefined;
  session.usage = NO_USAGE;
  session.contextUsed = 0;
  await host.servers.endConversation(conversation.id);
  session.screen.show('Started a new conversation.');
}

async function compact(session: Session, _rest: string, signal: AbortSignal): Promise<void> {
  const { before, after } = await session.conversation.compact(session.model, signal);
  session.contextUsed = Math.max(after, session.contextUsed - (before - after));
  session.screen.show(
    before === after
      ? 'There is nothing to compact.'
      : `Compacted the history from about ${before} to ${after} tokens.`,
  );
}

async function undo(session: Session): Promise<void> {
  const { reverted, skipped } = await session.host.tools.undo(session.conversation.id);
  const lines = [
    ...reverted.map((path) => `Reverted ${path}`),
    ...skipped.map(({ path, reason }) => `Kept ${path}: ${reason}`),
  ];
  if (reverted.length > 0)
    session.attachments.push({ type: 'text', text: `[The user undid your edits to: ${reverted.join(', ')}]` });
  session.screen.show(lines.join('\n') || 'There are no file edits to undo.');
}

async function logIn({ invocation, host, screen }: Session, server: string, signal: AbortSignal): Promise<void> {
  if (!server) throw new PosternError('usage', 'Name the server: /login SERVER');
  const { loginHere } = await import('../commands/auth/login.js');
  if (
    !(await screen.aside(() => loginHere({ ...invocation, signal }, host, server, { browser: true, ctrlCSkips: true })))
  )
    return;
  screen.show(`${server} is ${(await host.servers.connect(server, signal)).status}.`);
}
