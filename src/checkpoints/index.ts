// A folder's checkpoints: which calls need one, and for which turn. All else loads at the first such call.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Settings } from '../config/settings.js';
import { errorMessage } from '../lib/errors.js';
import type { Home } from '../lib/home.js';
import type { JsonObject } from '../lib/json.js';
import { once } from '../lib/once.js';
import type { Notice } from '../types/events.js';
import type { KnownPaths } from '../types/findings.js';
import type { Action, CallContext, Tool } from '../types/tools.js';
import type { ProjectCheckpoints } from './project.js';
import type { Reach, Recorder } from './recorder.js';

export interface CheckpointOptions {
  readonly home: Home;
  readonly workspace: string;
  readonly knownPaths: KnownPaths;
  settings(): Settings;
  redact(text: string): string;
}

export interface TurnInfo {
  readonly conversationId: string;
  /** Asked only if the turn makes a call that could change something. `position` counts the messages stored so far. */
  describe(): Promise<{ title: string; position: number }>;
  notify(notice: Notice): void;
}

export type CheckpointedCall = { readonly tool: Tool; readonly args: JsonObject; readonly actions: readonly Action[] };

export interface Checkpoints {
  /** Costs nothing yet. What it gives ends the turn, tells what changed, and never rejects. */
  begin(turnId: string, info: TurnInfo): () => Promise<void>;
  /** Runs a call, after a checkpoint if it belongs to a turn and could change the project. */
  around<T>(call: CheckpointedCall, context: CallContext, run: () => Promise<T>): Promise<T>;
  /** Why no checkpoints are taken, if none are. */
  whyOff(): string | undefined;
  project(): Promise<ProjectCheckpoints>;
}

type Turn = { readonly info: TurnInfo; recorder?: Promise<Recorder>; hasFailed?: boolean };

const ELSEWHERE = ['docker', 'singularity', 'modal', 'ssh'];
const LOOPBACK = /^\w+:\/\/(?:localhost|127\.[\d.]+|\[::1\])(?:[:/]|$)/i;

export function checkpointsFolder(home: Home): string {
  return join(home.root, 'checkpoints');
}

export async function forgetCheckpoints(home: Home, conversationId: string): Promise<void> {
  const folder = checkpointsFolder(home);
  if (existsSync(folder)) await (await import('./prune.js')).forgetConversation(folder, conversationId);
}

export function openCheckpoints(options: CheckpointOptions): Checkpoints {
  const turns = new Map<string, Turn>();
  const project = once(
    async () => new (await import('./project.js')).ProjectCheckpoints(checkpointsFolder(options.home), options),
  );
  let hasSaidOff = false;

  const whyOff = (): string | undefined => {
    const { undo, terminal } = options.settings();
    if (!undo.enabled) return 'Checkpoints are off, since undo.enabled is false.';
    if (!ELSEWHERE.includes(terminal.backend)) return undefined;
    return `Checkpoints are off on the ${terminal.backend} back end, so nothing there can be undone.`;
  };
  const record = async ({ conversationId, describe, notify }: TurnInfo): Promise<Recorder> => {
    const [opened, { title, position }] = await Promise.all([project(), describe()]);
    const head = { title, conversations: { [conversationId]: position } };
    return opened.record(head, (text) => notify({ level: 'info', text }));
  };
  // The call still runs: on a full disk it may be the one that makes room.
  const fail = (turn: Turn, error: unknown): undefined => {
    const text = `A checkpoint failed, so this turn may not be undone in full: ${errorMessage(error)}`;
    if (!turn.hasFailed) turn.info.notify({ level: 'warning', text });
    turn.hasFailed = true;
  };
  const end = async (recorder: Promise<Recorder>, { notify }: TurnInfo): Promise<void> => {
    const [opened, changed] = await Promise.all([project(), (await recorder).end()]);
    const text = changed && opened.summary(changed);
    if (text) notify({ level: 'info', text });
    await opened
      .tidy()
      .catch((error) => notify({ level: 'warning', text: `Old checkpoints were not pruned: ${errorMessage(error)}` }));
  };

  return {
    whyOff,
    project,
    begin(turnId, info) {
      const turn: Turn = { info };
      turns.set(turnId, turn);
      return async () => {
        turns.delete(turnId);
        if (turn.recorder) await end(turn.recorder, info).catch((error: unknown) => fail(turn, error));
      };
    },
    async around(call, { turn: { id }, signal }, run) {
      const turn = turns.get(id);
      const reach = turn && !turn.hasFailed && options.settings().undo.enabled && reachOf(call, options.settings());
      if (!turn || !reach) return run();
      const text = whyOff();
      if (text) {
        if (!hasSaidOff) turn.info.notify({ level: 'info', text });
        hasSaidOff = true;
        return run();
      }
      turn.recorder ??= record(turn.info);
      const follow = await turn.recorder
        .then((recorder) => recorder.prepare(reach, signal))
        .catch((error: unknown) => (signal.aborted ? undefined : fail(turn, error)));
      signal.throwIfAborted();
      return follow ? follow(run) : run();
    },
  };
}

/** Undefined for a call that cannot change the project. A sub-agent's own calls come here one by one. */
function reachOf({ tool, args, actions }: CheckpointedCall, { servers }: Settings): Reach | undefined {
  if (tool.mcp) {
    const server = servers.find(({ name }) => name === tool.mcp?.server);
    if (server && server.endpoint.transport !== 'stdio' && !LOOPBACK.test(server.endpoint.url)) return undefined;
    // That a tool only reads is its server's word.
    return tool.hints.readOnlyHint === true && server?.trust === 'full' ? undefined : 'project';
  }
  if (tool.toolset === 'terminal' || tool.toolset === 'code_execution')
    return args.background ? 'background' : 'project';
  const paths = actions.flatMap((action) => (action.kind === 'write' ? action.path : []));
  return paths.length > 0 ? paths : undefined;
}
