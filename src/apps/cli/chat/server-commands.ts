import { splitWords } from '../../../config/expand.js';
import { errorMessage, PosternError } from '../../../lib/errors.js';
import { isJsonObject, type JsonObject } from '../../../lib/json.js';
import { counted, oneLine, visible } from '../../../lib/text.js';
import type { PromptInfo, ServerReport } from '../../../mcp/types.js';
import { table } from '../format.js';
import { readFromServer, type Session, sendMessage } from './session.js';

export function showServers({ host, screen }: Session): void {
  const reports = host.servers.reports();
  screen.show(
    reports.length > 0
      ? reports.map(describeServer).join('\n')
      : 'No MCP servers are set up. Add one with: postern mcp add',
  );
}

function describeServer({ name, transport, enabled, status, reason, tools, sampling }: ServerReport): string {
  const offered = tools.filter((tool) => tool.offered).length;
  const { requests, errors, tokens } = sampling;
  const notes = [
    ...(reason ? [reason] : []),
    ...(status === 'needsLogin' ? [`Log in with: /login ${name}`] : []),
    ...(requests + errors > 0
      ? [`sampling: ${counted(requests, 'request')}, ${counted(errors, 'error')}, ${counted(tokens, 'token')}`]
      : []),
    ...(enabled ? tools.flatMap((tool) => (tool.reason ? `${visible(tool.tool)}: ${tool.reason}` : [])) : []),
  ];
  const head = `${name} (${transport}): ${enabled ? status : 'disabled'}, ${offered} of ${counted(tools.length, 'tool')} offered`;
  return [head, ...notes.map((note) => note.replace(/^/gm, '  '))].join('\n');
}

export async function reloadServers(session: Session): Promise<void> {
  const { host, screen, conversation } = session;
  const reloaded = await host.reload().catch((cause: unknown) => {
    throw new PosternError('config_invalid', `${errorMessage(cause)}\nThe old config stays in force.`);
  });
  host.startServers(conversation.principal);
  const kinds = ['added', 'removed', 'changed', 'unchanged'] as const;
  screen.show(table(kinds.map((kind) => [`${kind}:`, reloaded[kind].join(', ') || 'none'])));
}

export async function showResources(session: Session, wanted: string, signal: AbortSignal): Promise<void> {
  const { host, screen } = session;
  const having = host.servers
    .reports()
    .filter(({ name, enabled }) => enabled && host.servers.toolName(name, 'resources/list'));
  const rows: string[][] = [];
  for (const server of wanted ? [wanted] : having.map(({ name }) => name)) {
    const listing = (await readFromServer(session, { server, tool: 'resources/list', args: {} }, signal))
      .structuredContent;
    for (const item of [listing?.resources, listing?.resourceTemplates].flat().filter(isJsonObject)) {
      rows.push([
        `@${server}:${oneLine(visible(String(item.uri ?? item.uriTemplate)), 200)}`,
        oneLine(String(item.name ?? ''), 60),
      ]);
    }
  }
  screen.show(rows.length > 0 ? `${table(rows)}\nName one in a message to attach it.` : 'No server offers resources.');
}

/** Arguments come as `name=value` or in order. A required one that is missing is asked for. */
export async function runPrompt(
  session: Session,
  prompt: PromptInfo,
  rest: string,
  signal: AbortSignal,
): Promise<void> {
  const args = promptArguments(prompt, rest);
  for (const { name, description } of prompt.arguments.filter(({ name, required }) => required && !(name in args))) {
    const label = `${oneLine(visible(description ? `${name} (${description})` : name), 200)}:`;
    const answer = await session.screen.ask(
      { label, read: (line) => (line ? { answer: line } : { problem: 'It is required.' }) },
      signal,
    );
    if (answer === undefined) return;
    args[name] = answer;
  }
  const request = { server: prompt.server, tool: 'prompts/get' as const, args: { name: prompt.name, arguments: args } };
  const { content } = await readFromServer(session, request, signal);
  if (content.length === 0) throw new PosternError('empty_prompt', `${prompt.server} gave an empty prompt.`);
  await sendMessage(session, { typed: [], attached: content }, signal);
}

function promptArguments(prompt: PromptInfo, rest: string): JsonObject {
  const names = prompt.arguments.map(({ name }) => name);
  const nameOf = (word: string): string | undefined => names.find((name) => word.startsWith(`${name}=`));
  if (names.length === 1 && rest && !nameOf(rest)) return Object.fromEntries(names.map((name) => [name, rest]));
  const words = splitWords(rest);
  const free = names.filter((name) => !words.some((word) => nameOf(word) === name));
  return Object.fromEntries(
    words.map((word) => {
      const named = nameOf(word);
      const name = named ?? free.shift();
      if (name === undefined)
        throw new PosternError('usage', `Too many arguments. It takes: ${names.join(', ') || 'none'}`);
      return [name, named ? word.slice(named.length + 1) : word];
    }),
  );
}
