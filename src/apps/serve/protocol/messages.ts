// JSON-RPC messages, their error codes and their size limits.
import { errorMessage } from '../../../lib/errors.js';
import { asObject, type Json, type JsonObject, mapStrings } from '../../../lib/json.js';
import { type ExactNumber, isNumeric } from '../../../lib/numbers.js';
import { VERSION } from '../../../lib/package.js';
import type { Redactor } from '../../../lib/runtime.js';
import { RpcError } from '../../../mcp/connection/errors.js';

export const CODES = {
  parse: -32700,
  invalidRequest: -32600,
  unknownMethod: -32601,
  invalidParams: -32602,
  internal: -32603,
  /** Until the stateless revision, which uses `invalidParams`. */
  unknownResource: -32002,
  headerMismatch: -32020,
  missingCapability: -32021,
  unsupportedRevision: -32022,
} as const;

export const META = {
  revision: 'io.modelcontextprotocol/protocolVersion',
  capabilities: 'io.modelcontextprotocol/clientCapabilities',
  logLevel: 'io.modelcontextprotocol/logLevel',
  serverInfo: 'io.modelcontextprotocol/serverInfo',
  subscription: 'io.modelcontextprotocol/subscriptionId',
} as const;

export const SERVER_INFO = { name: 'postern', version: VERSION };
export const MAX_REQUEST_BYTES = 16 * 1024 * 1024;
/** A client that leaves this much unread is cut off. */
export const MAX_UNREAD_BYTES = 256 * 1024 * 1024;

export type RequestId = string | number | ExactNumber;
export type Request = { id: RequestId; method: string; params: JsonObject };

/** The way back for what belongs to one request. */
export interface ReplyStream {
  send(message: JsonObject): void;
  /** Only in the stateless revision over HTTP, where closing the stream is how a client cancels. */
  readonly closed?: AbortSignal;
}

export function idOf(message: Json | undefined): RequestId | undefined {
  const { id } = asObject(message);
  return typeof id === 'string' || isNumeric(id) ? id : undefined;
}

/** Whether a message is of the revision without a session. */
export function isStateless({ method, params }: JsonObject): boolean {
  return method === 'server/discover' || META.revision in asObject(asObject(params)._meta);
}

export function notification(method: string, params: JsonObject): JsonObject {
  return { jsonrpc: '2.0', method, params };
}

export function refusal(id: RequestId | undefined, code: number, message: string, data?: Json): JsonObject {
  return { jsonrpc: '2.0', id: id ?? null, error: { code, message, data } };
}

export function failure(id: RequestId, error: unknown, redactor: Redactor): JsonObject {
  const { rpcCode, data } = error instanceof RpcError ? error : { rpcCode: CODES.internal, data: undefined };
  const redact = (text: string): string => redactor.redact(text);
  return refusal(id, rpcCode, redact(errorMessage(error)), data && mapStrings(data, redact));
}

export function textParam(params: JsonObject, key: string): string {
  const value = params[key];
  if (typeof value === 'string') return value;
  throw new RpcError(CODES.invalidParams, `The parameter ${key} must be a string.`);
}
