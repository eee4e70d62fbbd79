import { errorMessage } from '../../../lib/errors.js';
import { isJsonObject, type JsonObject } from '../../../lib/json.js';
import type { Redactor } from '../../../lib/runtime.js';
import { oneLine } from '../../../lib/text.js';
import { RpcError } from '../../../mcp/connection/errors.js';
import { STATELESS_REVISION } from '../../../mcp/connection/revisions.js';
import { errorResult } from '../../../types/content.js';
import { traceOf } from '../../../types/trace.js';
import type { Exchange, Offering, Service } from '../service.js';
import { CODES, type Request, textParam } from './messages.js';
import { promptFor, resultFor } from './older.js';

export interface Served {
  readonly service: Service;
  readonly offering: Offering;
  readonly redactor: Redactor;
}

export function capabilitiesOf({ service: { experimental = {} }, offering }: Served): JsonObject {
  return {
    logging: {},
    tools: offering.tools && { listChanged: true },
    prompts: offering.prompts && { listChanged: true },
    resources: offering.resources && { listChanged: true, subscribe: true },
    completions: offering.complete && {},
    ...(Object.keys(experimental).length > 0 && { experimental }),
  };
}

/** The methods that all revisions share. */
export async function answer(served: Served, request: Request, revision: string, given: Exchange): Promise<JsonObject> {
  const { tools, prompts, resources, complete } = served.offering;
  const { method, params } = request;
  const exchange = { ...given, trace: traceOf(params) };
  if (tools && method === 'tools/call') return callTool(served, params, revision, exchange);
  if (tools && method === 'tools/list')
    return { tools: [...(await tools.list(exchange.signal))], _meta: served.service.toolListMeta?.() };
  if (prompts && method === 'prompts/list') return { prompts: [...(await prompts.list(exchange.signal))] };
  if (prompts && method === 'prompts/get') {
    const name = textParam(params, 'name');
    return promptFor(revision, (await prompts.get(name, argumentsOf(params), exchange)) ?? unknown('prompt', name));
  }
  if (resources && method === 'resources/list') return { resources: [...(await resources.list(exchange))] };
  if (resources && method === 'resources/templates/list')
    return { resourceTemplates: [...(await resources.templates(exchange))] };
  if (resources && method === 'resources/read') {
    const uri = textParam(params, 'uri');
    return (await resources.read(uri, exchange)) ?? unknownResource(uri, revision);
  }
  if (complete && method === 'completion/complete')
    return (await complete(params, exchange)) ?? { completion: { values: [] } };
  throw new RpcError(CODES.unknownMethod, `Method not found: ${oneLine(method, 100)}`);
}

export function unknownResource(uri: string, revision: string): never {
  const code = revision === STATELESS_REVISION ? CODES.invalidParams : CODES.unknownResource;
  throw new RpcError(code, `Resource not found: ${oneLine(uri, 300)}`, { uri });
}

async function callTool(served: Served, params: JsonObject, revision: string, exchange: Exchange): Promise<JsonObject> {
  const name = textParam(params, 'name');
  const result = await served.offering.tools?.call(name, argumentsOf(params), exchange).catch((error: unknown) => {
    if (error instanceof RpcError) throw error;
    return errorResult(served.redactor.redact(errorMessage(error)));
  });
  return resultFor(revision, result ?? unknown('tool', name));
}

function argumentsOf(params: JsonObject): JsonObject {
  const args = params.arguments ?? {};
  if (isJsonObject(args)) return args;
  throw new RpcError(CODES.invalidParams, 'The parameter arguments must be an object.');
}

function unknown(kind: string, name: string): never {
  throw new RpcError(CODES.invalidParams, `Unknown ${kind}: ${oneLine(name, 100)}`);
}
