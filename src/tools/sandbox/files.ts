// Lets a file tool past the sandbox, for the very paths that the gate is told lie outside it.
import { dirname, join } from 'node:path';
import { isInside } from '../../lib/paths.js';
import type { NativeBackend } from '../../sandbox/native/types.js';
import type { Action, Plan } from '../../types/tools.js';
import type { ExecutorContext } from '../context.js';
import { stalePlan } from '../paths.js';

type Planned = Pick<Plan, 'actions'>;

/** What postern has saved for the model, under names that only their conversation was told. */
const HANDED_OVER = ['media', 'attachments'];

/** Plans inside the sandbox. If that names files outside, it plans again with them in reach, so a question has its diff. */
export async function planAcross<T extends Planned>(
  sandbox: NativeBackend,
  context: ExecutorContext,
  plan: (context: ExecutorContext) => Promise<T>,
): Promise<T> {
  const inside = await plan(context);
  const { actions, beyond } = await placed(inside, sandbox, context);
  if (beyond.length === 0) return { ...inside, actions };
  const across = await plan({ ...context, executor: { ...context.executor, files: sandbox.filesWith(beyond) } });
  const again = await placed(across, sandbox, context);
  if (again.beyond.join('\0') !== beyond.join('\0')) throw stalePlan(beyond.join(' or '));
  return { ...across, actions: again.actions };
}

/** Tells each action how the sandbox stands to its file. `beyond` are the files that it cannot get at from inside. */
async function placed(
  plan: Planned,
  sandbox: NativeBackend,
  context: ExecutorContext,
): Promise<{ actions: Action[]; beyond: string[] }> {
  const beyond = new Set<string>();
  const place = async (action: Action): Promise<Action> => {
    if (action.kind !== 'read' && action.kind !== 'write') return action;
    const access = await sandbox.accessTo(action.path);
    if (action.kind === 'read' ? access === 'hidden' : access !== 'write') beyond.add(action.path);
    const isOwn = action.kind === 'read' && (await isHandedOver(action.path, context));
    return isOwn ? action : { ...action, inSandbox: access };
  };
  return { actions: await Promise.all(plan.actions.map(place)), beyond: [...beyond].sort() };
}

async function isHandedOver(path: string, { knownPaths, local }: ExecutorContext): Promise<boolean> {
  if (!HANDED_OVER.some((name) => isInside(join(knownPaths.posternHome, name), dirname(path)))) return false;
  return (await local.files.facts(path).catch(() => undefined))?.kind !== 'folder';
}
