import type { TerminalSettings } from '../config/settings.js';
import type { Tool } from '../types/tools.js';
import { DEFINITIONS } from './definitions.js';

/** The tools, with the first of each toolset telling the model where they work, unless that is plainly here. */
export function definitionsFor(terminal: TerminalSettings): readonly Tool[] {
  const note = whereabouts(terminal);
  if (!note) return DEFINITIONS;
  return DEFINITIONS.map((tool) =>
    DEFINITIONS.find(({ toolset }) => toolset === tool.toolset) === tool
      ? { ...tool, description: `${tool.description} ${note}` }
      : tool,
  );
}

function whereabouts({ backend, sandbox, container }: TerminalSettings): string | undefined {
  if (backend === 'local') return undefined;
  if (backend === 'ssh')
    return "Commands and files are on another machine, not in the user's working folder: use relative paths.";
  if (backend !== 'native') {
    const mounted = container.mountWorkspace ? "is the user's working folder" : 'replaces the working folder';
    return `Commands and files are in a container, where /workspace ${mounted}.${container.network ? '' : ' It has no network.'}`;
  }
  const hosts = typeof sandbox.network === 'boolean' ? [] : sandbox.network;
  const network = sandbox.network === true ? '' : ` Network: ${hosts.join(', ') || 'none'}.`;
  return `Commands and files are in a sandbox. Writable: ${(sandbox.write ?? ['the project']).concat('/tmp').join(', ')}.${network}`;
}
