import type { Outcome } from '../types/events.js';
import type { CallContext, Toolbox } from '../types/tools.js';
import type { Trace, TracedRequest } from '../types/trace.js';
import type { Span, StartSpan } from './spans.js';

/**
 * One span for each call through the toolbox. As the MCP conventions ask, a request to a server adds its attributes to
 * that span rather than having its own.
 */
export function traceCalls(
  toolbox: Toolbox,
  start: StartSpan,
  parentOf: (context: CallContext) => Trace | undefined,
): Toolbox {
  return {
    ...toolbox,
    async call(call, context) {
      // Only a name that is a tool's is recorded: a model can write anything there.
      const tool = toolbox.toolFor(call, context.principal);
      const span = start(tool ? `execute_tool ${tool.name}` : 'execute_tool', {
        parent: parentOf(context),
        isRemote: !tool || tool.mcp !== undefined,
        attributes: {
          'gen_ai.operation.name': 'execute_tool',
          'gen_ai.conversation.id': context.conversationId,
          'gen_ai.tool.call.id': context.callId,
          'gen_ai.tool.name': tool?.name,
          'gen_ai.tool.type': 'function',
          'postern.mcp.server': tool?.mcp?.server,
        },
      });
      // A listing can take several requests, and is named for its first.
      let requests = 0;
      const onRequest = (request: TracedRequest): void => {
        if (++requests === 1) describeRequest(span, request);
      };
      const trace: Trace = { ...span.trace, onRequest };
      const report = await toolbox.call(call, { ...context, trace });
      span.describe({ 'postern.outcome': report.outcome });
      span.end(errorTypeOf(report.outcome));
      return report;
    },
  };
}

function describeRequest(span: Span, { server, method, tool, isLocal }: TracedRequest): void {
  const attributes = {
    'mcp.method.name': method,
    'network.transport': isLocal ? 'pipe' : 'tcp',
    'postern.mcp.server': server,
    ...(tool && { 'gen_ai.tool.name': tool }),
  };
  span.describe(attributes, tool ? `${method} ${tool}` : method);
}

function errorTypeOf(outcome: Outcome): string | undefined {
  if (outcome === 'ok') return undefined;
  return outcome === 'error' ? 'tool_error' : outcome;
}
