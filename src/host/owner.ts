import type { ServerSettings } from '../config/settings.js';
import { PosternError } from '../lib/errors.js';
import { newId } from '../lib/ids.js';
import { nearest } from '../lib/text.js';
import { toolsetOf } from '../mcp/tools/names.js';
import type { Principal, Tool } from '../types/tools.js';
import type { Foundation, Host } from './types.js';

export function wireOwner(base: Foundation, builtinTools: Host['builtinTools']): Pick<Host, 'owner' | 'ownerContext'> {
  const owner: Host['owner'] = (toolsets) => {
    const who = ownerWith(toolsets, builtinTools(), base.config.settings.servers);
    for (const { name, toolset, needs } of builtinTools()) {
      if (needs && who.scope.toolsets?.includes(toolset))
        base.notify({ level: 'warning', text: `${name} is not offered. ${needs}` });
    }
    return who;
  };
  return {
    owner,
    ownerContext: ({ signal, prompter, emit = () => {} }) => ({
      signal,
      prompter,
      emit,
      principal: owner(),
      conversationId: newId(),
      turn: { id: newId(), suspicious: false },
      callId: newId(),
      workspace: base.workspace,
    }),
  };
}

function ownerWith(
  wanted: readonly string[] | undefined,
  builtins: readonly Tool[],
  servers: readonly ServerSettings[],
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
  return { id: 'owner', role: 'owner', scope: { toolsets } };
}
