import { stat } from 'node:fs/promises';
import type { ServerSettings } from '../config/settings.js';
import type { Folder, Host } from '../host.js';
import type { JobTurn } from '../jobs/types.js';
import { errorMessage, PosternError } from '../lib/errors.js';
import { newId } from '../lib/ids.js';
import { namePrefix, toolsetOf } from '../mcp/tools/names.js';
import { ownersOf } from '../messaging/access.js';
import { contentText } from '../types/content.js';
import type { HostEvent, TurnResult } from '../types/events.js';
import type { Model } from '../types/model.js';
import { isPlatformName } from '../types/platform.js';
import type { CallContext } from '../types/tools.js';

export async function runJobTurn(host: Host, turn: JobTurn): Promise<TurnResult> {
  requireMaker(host, turn.madeBy);
  const { workdir = host.workspace, provider, model: name } = turn.definition;
  const model = await host.model({ provider, name });
  if (workdir !== host.workspace && !(await stat(workdir).catch(() => undefined))?.isDirectory()) {
    throw new PosternError('no_workdir', `Its folder, ${workdir}, is gone.`);
  }
  const folder = await host.openFolder(workdir);
  return converse(folder, model, turn)
    .finally(() => folder.servers.endConversation(turn.conversationId))
    .finally(folder.close);
}

/** A job ends with the rights of whoever made it in a chat. */
function requireMaker({ config }: Host, madeBy: string): void {
  const [platform = '', userId = ''] = madeBy.split(':');
  if (!isPlatformName(platform) || ownersOf(config, platform).includes(userId)) return;
  throw new PosternError('maker_gone', `${madeBy} made it, and is no longer an owner. Remove it, or add it again.`);
}

async function converse(folder: Folder, model: Model, turn: JobTurn): Promise<TurnResult> {
  const { definition, principal, conversationId, signal } = turn;
  await awaitServers(folder, turn);
  const emit = (event: HostEvent): void => {
    turn.emit(event);
    if (event.type === 'tool_end' && event.outcome === 'error' && !isThere(folder, model, turn, event.name)) {
      turn.onMissingTool(event.name);
    }
  };
  const shared = { signal, emit, turn: { id: newId(), suspicious: false } };
  const context = { ...shared, emit: () => {}, principal, conversationId, workspace: folder.path };
  const briefing = [turn.briefing, ...(await readSkills(folder, turn, context))].join('\n\n');
  const result = await folder
    .conversation(principal, conversationId)
    .send([{ type: 'text', text: definition.prompt }], { ...shared, model, briefing });
  if (result.stop === 'answered')
    await turn.afterAnswer(result.text, (call) => folder.toolbox.call(call, { ...context, callId: newId() }));
  return result;
}

/** Through the door, so that each is scanned and on record. The owner named them, so the job needs no toolset for it. */
async function readSkills(
  folder: Folder,
  { definition }: JobTurn,
  context: Omit<CallContext, 'callId'>,
): Promise<string[]> {
  const principal = { ...context.principal, scope: { toolsets: ['skills'] } };
  const texts: string[] = [];
  for (const name of definition.skills ?? []) {
    const call = { name: 'skill_view', args: { name } };
    const { outcome, result } = await folder.toolbox.call(call, { ...context, principal, callId: newId() });
    const text = contentText(result.content);
    if (outcome !== 'ok') throw new PosternError('job_skill_missing', `Its skill ${name} cannot be read: ${text}`);
    texts.push(`The user has chosen this skill for the job. Follow it: ${text}`);
  }
  return texts;
}

/** Nobody is waiting, so each server gets its whole `connect_timeout`. One that the job names has to be there. */
async function awaitServers(folder: Folder, { definition, principal, signal, emit }: JobTurn): Promise<void> {
  const { toolsets, prompt } = definition;
  const words = ` ${wordsOf(prompt)} `;
  const isNeeded = ({ name }: ServerSettings): boolean =>
    toolsets !== undefined || words.includes(` ${wordsOf(name)} `) || prompt.includes(namePrefix(name));
  const reach = async (server: ServerSettings): Promise<string[]> => {
    if (server.lazy && !isNeeded(server) && folder.servers.inspect(server.name)) return [];
    try {
      await folder.servers.connect(server.name, signal);
      return [];
    } catch (error) {
      const text = `The MCP server ${server.name} is not available: ${errorMessage(error)}`;
      if (isNeeded(server)) return [text];
      emit({ type: 'notice', level: 'warning', text });
      return [];
    }
  };
  const servers = folder.config.settings.servers.filter(
    ({ name, enabled }) => enabled && (toolsets?.includes(toolsetOf(name)) ?? true),
  );
  const down = (await Promise.all(servers.map(reach))).flat();
  if (down.length > 0) throw new PosternError('job_tools_missing', down.join(' '));

  const offered = folder.toolbox.list(principal);
  const empty = toolsets?.filter((toolset) => !offered.some((tool) => tool.toolset === toolset));
  if (!empty?.length) return;
  throw new PosternError(
    'job_tools_missing',
    `It needs ${empty.join(', ')}, of which no tool is on offer. See: postern tools`,
  );
}

function wordsOf(text: string): string {
  return text.toLowerCase().replace(/[^\p{L}\p{N}]+/gu, ' ');
}

function isThere({ toolbox, servers }: Folder, model: Model, { principal }: JobTurn, name: string): boolean {
  const tool = [...toolbox.list(principal), ...toolbox.offer(principal, model)].find((known) => known.name === name);
  const server = servers.reports().find((report) => report.name === tool?.mcp?.server);
  return tool !== undefined && !server?.reason;
}
