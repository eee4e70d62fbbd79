// The owner as a caller, and the toolsets that the owner or a job may use.

import type { ServerSettings } from '../config/settings.js';
import { PosternError } from '../lib/errors.js';
import { newId } from '../lib/ids.js';
import { nearest } from '../lib/text.js';
import { toolsetOf } from '../mcp/tools/names.js';
import type { Notice } from '../types/events.js';
import { newTurn } from '../types/origins.js';
import type { CallContext, Principal, Tool, Toolbox } from '../types/tools.js';

/** Warns of each tool in a named toolset that lacks something. */
export function ownerWith(
  wanted: readonly string[] | undefined,
  builtins: readonly Tool[],
  servers: readonly ServerSettings[],
  notify: (notice: Notice) => void,
): Principal {
  const known = [...new Set(builtins.map(({ toolset }) => toolset)), ...servers.map(({ name }) => toolsetOf(name))];
  const resolve = (name: string): string => {
    const toolset = [name, toolsetOf(name)].find((candidate) => known.includes(candidate));
    if (toolset) return toolset;
    const guess = nearest(name, known) ?? nearest(toolsetOf(name), known);
    const hint = guess ? `Did you mean ${guess}?` : `There are: ${known.join(', ')}.`;
    throw new PosternError('usage', `There is no toolset "${name}". ${hint}`);
  };
  const toolsets = wanted?.includes('all') ? undefined : wanted?.map(resolve);
  for (const { name, toolset, needs } of builtins)
    if (needs && toolsets?.includes(toolset)) notify({ level: 'warning', text: `${name} is not offered. ${needs}` });
  return { id: 'owner', role: 'owner', scope: { toolsets } };
}

export function ownerContext(
  workspace: string,
  { signal, prompter, emit = () => {} }: Pick<CallContext, 'signal' | 'prompter'> & Partial<Pick<CallContext, 'emit'>>,
): CallContext {
  return {
    signal,
    prompter,
    emit,
    principal: { id: 'owner', role: 'owner', scope: { toolsets: undefined } },
    conversationId: newId(),
    turn: newTurn(),
    callId: newId(),
    workspace,
  };
}

/** Those of a principal's toolsets that a job could use, or undefined where it has all. */
export function toolsetsForJob(
  maker: Principal,
  toolbox: Toolbox,
  servers: readonly ServerSettings[],
): string[] | undefined {
  const usable = [
    ...servers.filter(({ enabled }) => enabled).map(({ name }) => toolsetOf(name)),
    ...toolbox.list({ ...maker, role: 'job' }).map(({ toolset }) => toolset),
  ];
  return maker.scope.toolsets?.filter((name) => usable.includes(name));
}
