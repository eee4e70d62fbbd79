// The tool server: `postern mcp serve --tools`.
import type { Host } from '../../host.js';
import { PosternError } from '../../lib/errors.js';
import type { Principal, Tool } from '../../types/tools.js';
import { type ContextHost, contextsOf } from './context.js';
import { type Client, definitionOf, type Service } from './service.js';

/** Never the terminal, files, code or `clarify`: a client has its own, with its own approvals. */
const LENT = ['web', 'browser', 'vision', 'image_gen', 'tts', 'skills', 'kanban'];
const ON_REQUEST = ['memory', 'session_search', 'todo'];

/** Lends built-in tools to another agent, through the toolbox and with the schemas that a model sees. */
export function createToolServer(host: ContextHost & Pick<Host, 'toolbox'>, include: readonly string[] = []): Service {
  const unknown = include.find((name) => !ON_REQUEST.includes(name));
  if (unknown !== undefined)
    throw new PosternError('usage', `--include takes ${ON_REQUEST.join(', ')}, and not "${unknown}".`);
  return {
    open(client) {
      const scope = scopeOf(client, include);
      const contextFor = contextsOf(host, client);
      const offered = (): Tool[] =>
        host.toolbox.list({ ...client.principal, scope }).filter(({ toolset }) => scope.toolsets.includes(toolset));
      return {
        tools: {
          list: async () => offered().map(definitionOf),
          async call(name, args, request) {
            if (!offered().some((tool) => tool.name === name)) return undefined;
            return (await host.toolbox.call({ name, args }, contextFor(request, scope))).result;
          },
        },
      };
    },
  };
}

function scopeOf({ may }: Client, include: readonly string[]): Required<Principal['scope']> {
  return { toolsets: may.borrowTools ? [...LENT, ...include] : [], readOnly: !may.write, remote: !may.nameFiles };
}
