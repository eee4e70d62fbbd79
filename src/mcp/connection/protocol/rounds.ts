// Calls that take more than one round trip: requests for input, and tasks.
import { type Clock, sleep } from '../../../lib/clock.js';
import { timeLimit, waitAtMost } from '../../../lib/deadline.js';
import { errorCode, errorMessage, PosternError } from '../../../lib/errors.js';
import { asObject, isJsonObject, type Json, type JsonObject } from '../../../lib/json.js';
import { rounded } from '../../../lib/numbers.js';
import { HttpError, NotSent, outcomeUnknown, RpcError } from '../errors.js';
import type { Call } from './call.js';
import type { Peer } from './peer.js';
import type { Questions } from './questions.js';

/** All that it takes to bring one call to its result. */
export interface Exchange<Caller> {
  readonly server: string;
  readonly peer: Peer;
  readonly call: Call<Caller>;
  readonly questions: Questions<Caller>;
  readonly clock: Clock;
  readonly headers?: Record<string, string>;
}

const MAX_ROUNDS = 100;
const ROUND_PAUSE_MS = 250;
const POLL_MS = { least: 50, usual: 1000, most: 10_000 };
const CANCEL_MS = 100;

/** Sends a request and follows it through requests for input and through a task, to the final result. */
export async function complete<Caller>(
  exchange: Exchange<Caller>,
  method: string,
  params: JsonObject,
): Promise<JsonObject> {
  const { server, peer, clock, call } = exchange;
  let result = await send(exchange, method, params);
  try {
    for (let round = 1; peer.stateless && result.resultType === 'input_required'; round++) {
      if (round > MAX_ROUNDS)
        throw new PosternError('protocol_error', `${server}: asked for input ${MAX_ROUNDS} times without finishing.`);
      const asked = Object.entries(asObject(result.inputRequests));
      if (asked.length === 0) await sleep(ROUND_PAUSE_MS, call.signal, clock);
      const inputResponses = asked.length > 0 ? await answerAll(exchange, asked) : undefined;
      result = await send(exchange, method, {
        ...params,
        inputResponses,
        requestState: result.requestState ?? undefined,
      });
    }
    const task = peer.stateless ? result.resultType === 'task' && result : params.task && result.task;
    const { resultType, ...final } = isJsonObject(task) ? await follow(exchange, task) : result;
    if (!peer.stateless || resultType === undefined || resultType === 'complete') return final;
    throw new PosternError('protocol_error', `${server}: answered with an unknown kind of result.`);
  } catch (error) {
    // The first round did reach the server, so the call must not start over.
    throw error instanceof NotSent ? outcomeUnknown(server, error) : error;
  }
}

function send<Caller>(
  { peer, call, questions, headers }: Exchange<Caller>,
  method: string,
  params: JsonObject,
): Promise<JsonObject> {
  return peer.send(method, params, {
    signal: call.signal,
    headers,
    capabilities: call.relay && questions.capabilitiesThrough(call.relay),
    relatedRequestId: call.id,
    onprogress: (update) => call.progress(update),
  });
}

/** One at a time, since a person may be answering. A client behind a relay gets them together, as they were put. */
async function answerAll<Caller>(
  { server, questions, call }: Exchange<Caller>,
  asked: [string, Json | undefined][],
): Promise<JsonObject> {
  const answerOne = async ([key, request]: (typeof asked)[number]): Promise<[string, JsonObject]> => {
    const { method, params } = asObject(request);
    try {
      return [key, await questions.answer(String(method), asObject(params), call.id, call.signal, key)];
    } catch (cause) {
      const message = `${server}: its ${method} request was refused: ${errorMessage(cause)}`;
      throw new PosternError('request_refused', message, { cause });
    }
  };
  if (call.relay) return Object.fromEntries(await Promise.all(asked.map(answerOne)));
  const answers: [string, JsonObject][] = [];
  for (const question of asked) answers.push(await answerOne(question));
  return Object.fromEntries(answers);
}

/** Polls a task: one of the tasks extension, or of revision 2025-11-25. Each answer counts as progress. */
async function follow<Caller>(started: Exchange<Caller>, created: JsonObject): Promise<JsonObject> {
  const exchange = { ...started, headers: undefined };
  const { peer, call, clock } = exchange;
  const { taskId } = created;
  call.taskId = String(taskId);
  const answered = new Set<string>();
  try {
    for (let task = created, polls = 0; ; polls++) {
      if (!peer.stateless && task.status !== 'working') return await send(exchange, 'tasks/result', { taskId });
      if (polls > 0 && ['completed', 'failed', 'cancelled'].some((end) => end === task.status))
        return outcome(exchange.server, task);
      const asked = Object.entries(asObject(task.inputRequests)).filter(([key]) => !answered.has(key));
      for (const [key] of asked) answered.add(key);
      if (asked.length > 0)
        await send(exchange, 'tasks/update', { taskId, inputResponses: await answerAll(exchange, asked) });
      else if (polls > 0 || task.status === 'working') await sleep(pollWait(task), call.signal, clock);
      task = (await poll(exchange, taskId, polls + 1)) ?? task;
    }
  } catch (error) {
    if (call.signal.aborted) {
      await waitAtMost(CANCEL_MS, peer.send('tasks/cancel', { taskId }, { signal: timeLimit(10_000) }));
    }
    throw error;
  }
}

/** Asking again is harmless, so a long task outlives a poll that fails on the way. */
async function poll<Caller>(
  exchange: Exchange<Caller>,
  taskId: Json | undefined,
  count: number,
): Promise<JsonObject | undefined> {
  try {
    const task = await send(exchange, 'tasks/get', { taskId });
    exchange.call.progress({
      progress: count,
      message: typeof task.statusMessage === 'string' ? task.statusMessage : undefined,
    });
    return task;
  } catch (error) {
    const passing = errorCode(error) === 'connection_lost' || (error instanceof HttpError && error.status >= 429);
    if (!passing || exchange.peer.ended) throw error;
    return undefined;
  }
}

function pollWait({ pollIntervalMs, pollInterval }: JsonObject): number {
  const asked = rounded(pollIntervalMs ?? pollInterval);
  return typeof asked === 'number' ? Math.min(Math.max(asked, POLL_MS.least), POLL_MS.most) : POLL_MS.usual;
}

function outcome(server: string, task: JsonObject): JsonObject {
  if (task.status === 'completed') return asObject(task.result);
  const { code, message = task.statusMessage, data } = asObject(task.error);
  const detail = typeof message === 'string' ? `: ${message}` : '.';
  const ended = task.status === 'failed' ? 'failed' : 'was cancelled by the server';
  throw new RpcError(typeof code === 'number' ? code : -32603, `${server}: the task ${ended}${detail}`, data);
}
