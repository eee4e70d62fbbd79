// A scheduled job's turn: a session in the job's folder, which first makes sure that the tools it needs are there.
import { stat } from 'node:fs/promises';
import type { Config } from '../config/load.js';
import type { ServerSettings } from '../config/settings.js';
import type { JobTurn } from '../jobs/types.js';
import { errorMessage, PosternError } from '../lib/errors.js';
import { namePrefix, toolsetOf } from '../mcp/tools/names.js';
import { ownersOf } from '../messaging/access.js';
import type { HostEvent, TurnResult } from '../types/events.js';
import { isPlatformName } from '../types/platform.js';
import type { SessionFolder } from './services.js';
import { type Session, type SessionOptions, withEvents } from './session.js';

interface JobHost {
  readonly config: Config;
  readonly workspace: string;
  openFolder(path: string): Promise<JobFolder & Pick<SessionFolder, 'close'>>;
  session(options: SessionOptions): Promise<Session>;
}

type JobFolder = Pick<SessionFolder, 'path' | 'config' | 'servers' | 'toolbox'>;

export async function runJobTurn(host: JobHost, turn: JobTurn): Promise<TurnResult> {
  requireMaker(host.config, turn.madeBy);
  const { workdir = host.workspace } = turn.definition;
  if (workdir !== host.workspace && !(await stat(workdir).catch(() => undefined))?.isDirectory())
    throw new PosternError('no_workdir', `Its folder, ${workdir}, is gone.`);
  const folder = await host.openFolder(workdir);
  return converse(host, folder, turn).finally(() => folder.close());
}

/** A job ends with the rights of whoever made it in a chat. */
function requireMaker(config: Config, madeBy: string): void {
  const [platform = '', userId = ''] = madeBy.split(':');
  if (!isPlatformName(platform) || ownersOf(config, platform).includes(userId)) return;
  throw new PosternError('maker_gone', `${madeBy} made it, and is no longer an owner. Remove it, or add it again.`);
}

async function converse(host: JobHost, folder: JobFolder, turn: JobTurn): Promise<TurnResult> {
  const { definition, principal, briefing, signal } = turn;
  const session = await host.session({
    principal,
    briefing,
    id: turn.conversationId,
    folder: folder.path,
    model: { provider: definition.provider, name: definition.model },
    skills: definition.skills,
    servers: () => requireServers(folder, turn),
  });
  const onEvent = (event: HostEvent): void => {
    turn.emit(event);
    if (event.type === 'tool_end' && event.outcome === 'error' && !isThere(folder, session, event.name))
      turn.onMissingTool(event.name);
  };
  try {
    const content = [{ type: 'text' as const, text: definition.prompt }];
    const result = await withEvents(session, onEvent, () => session.send(content, { signal }));
    if (result.stop === 'answered') await turn.afterAnswer(result.text, (call) => session.call(call, signal));
    return result;
  } finally {
    await session.close();
  }
}

/** Nobody is waiting, so each server gets its whole `connect_timeout`. One that the job names has to be there. */
async function requireServers(
  { config, servers, toolbox }: JobFolder,
  { definition: { toolsets, prompt }, principal, signal, emit }: JobTurn,
): Promise<void> {
  const words = ` ${wordsOf(prompt)} `;
  const isNeeded = ({ name }: ServerSettings): boolean =>
    toolsets !== undefined || words.includes(` ${wordsOf(name)} `) || prompt.includes(namePrefix(name));
  const reach = async (server: ServerSettings): Promise<string[]> => {
    if (server.lazy && !isNeeded(server) && servers.inspect(server.name)) return [];
    try {
      await servers.connect(server.name, signal);
      return [];
    } catch (error) {
      const text = `The MCP server ${server.name} is not available: ${errorMessage(error)}`;
      if (isNeeded(server)) return [text];
      emit({ type: 'notice', level: 'warning', text });
      return [];
    }
  };
  const usable = config.settings.servers.filter(
    ({ name, enabled }) => enabled && (toolsets?.includes(toolsetOf(name)) ?? true),
  );
  const down = (await Promise.all(usable.map(reach))).flat();
  if (down.length > 0) throw new PosternError('job_tools_missing', down.join(' '));

  const offered = toolbox.list(principal);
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

function isThere({ toolbox, servers }: JobFolder, session: Session, name: string): boolean {
  const { model } = session.status();
  const tools = [...toolbox.list(session.principal), ...(model ? toolbox.offer(session.principal, model) : [])];
  const tool = tools.find((known) => known.name === name);
  const server = servers.reports().find((report) => report.name === tool?.mcp?.server);
  return tool !== undefined && !server?.reason;
}
