import { errorCode, errorMessage, PosternError } from '../../lib/errors.js';
import { type Json, MAX_JSON_PARTS } from '../../lib/json.js';
import { MAX_MESSAGE_BYTES } from './transports/messages.js';

export const METHOD_NOT_FOUND = -32601;
export const INTERNAL_ERROR = -32603;

/** A JSON-RPC error: one that a server answered with, or one for a handler to answer a server with. */
export class RpcError extends PosternError {
  readonly rpcCode: number;
  readonly data: Json | undefined;

  constructor(rpcCode: number, message: string, data?: Json) {
    super('server_error', message);
    this.rpcCode = rpcCode;
    this.data = data;
  }
}

export class HttpError extends PosternError {
  readonly status: number;

  constructor(status: number, message: string) {
    super('http_error', message);
    this.status = status;
  }
}

/** The server certainly did not run the request and the session is over, so a new session may take it. */
export class NotSent extends PosternError {
  constructor(message: string, options?: ErrorOptions) {
    super('not_sent', message, options);
  }
}

/** The transport went down or a reply was cut off. */
export function connectionLost(message: string): PosternError {
  return new PosternError('connection_lost', message);
}

export function outcomeUnknown(server: string, cause: unknown): PosternError {
  const advice =
    'outcome unknown: the call may or may not have run, and was not sent again. Check before repeating it.';
  return new PosternError('outcome_unknown', `${server}: ${advice} Cause: ${detailOf(server, cause)}`, { cause });
}

export function tooLarge(server: string): PosternError {
  const limit = `${MAX_MESSAGE_BYTES / 1024 / 1024} MiB`;
  return new PosternError(
    'too_large',
    `${server}: the reply is over ${limit} and was dropped. Ask for less at a time.`,
  );
}

export function notJson(server: string): PosternError {
  return new PosternError(
    'protocol_error',
    `${server}: the reply is not valid JSON-RPC, or has over ${MAX_JSON_PARTS.toLocaleString('en')} parts. The call may have run. Check before repeating it.`,
  );
}

export function closedError(server: string): PosternError {
  return new PosternError('closed', `${server}: the connection was closed.`);
}

/** Keeps the code of a cause that has one of ours. */
export function connectFailure(server: string, cause: unknown, lastOutput = ''): PosternError {
  const keepsCode = cause instanceof PosternError && !['connection_lost', 'not_sent'].includes(cause.code);
  const message = `${server}: ${detailOf(server, cause)}${lastOutput}`;
  return new PosternError(keepsCode ? cause.code : 'connect_failed', message, { cause });
}

/** The message without the server's name in front. */
export function detailOf(server: string, error: unknown): string {
  const message = errorMessage(error);
  return message.startsWith(`${server}: `) ? message.slice(server.length + 2) : message;
}

/** A fault of the way to the server, as against an answer from it. */
export function isTransportFailure(error: unknown): boolean {
  if (error instanceof HttpError) return error.status >= 500;
  return ['outcome_unknown', 'not_sent', 'timeout'].includes(errorCode(error) ?? '');
}

export function seconds(ms: number): string {
  return `${Math.round(ms / 100) / 10} s`;
}
