// Keeps a process that postern started from acting as the owner.
import type { Config } from '../config/load.js';
import type { ApprovalSettings, UnattendedMode } from '../config/settings.js';
import { PosternError } from '../lib/errors.js';
import type { Environment } from '../lib/runtime.js';
import { CHILD_MARKER } from '../types/executor.js';

/** An empty marker counts, so that `POSTERN_CHILD= postern ...` is no way round. */
export function isChild(env: Environment): boolean {
  return env[CHILD_MARKER] !== undefined || process.env[CHILD_MARKER] !== undefined;
}

export function requireOwner(env: Environment, what: string): void {
  if (!isChild(env)) return;
  throw new PosternError(
    'not_the_owner',
    `postern will not ${what} from a process that postern started, since the agent must not approve itself. ` +
      'Run this in a terminal of your own.',
  );
}

/** The config with the approval settings that this process may have. `approvalsOff` is `--yolo`. */
export function withPermittedApprovals(config: Config, env: Environment, approvalsOff = false): Config {
  const approvals = approvalsFor(config.settings.approvals, env, approvalsOff);
  return { ...config, settings: { ...config.settings, approvals } };
}

/** A postern that postern started cannot switch its own guards off, whatever config it is pointed at. */
function approvalsFor(configured: ApprovalSettings, env: Environment, approvalsOff: boolean): ApprovalSettings {
  if (!isChild(env)) return approvalsOff ? { ...configured, mode: 'off' } : configured;
  const attended = (mode: UnattendedMode): UnattendedMode => (mode === 'approve' ? 'deny' : mode);
  const { singleQueryMode, cronMode } = configured;
  return {
    ...configured,
    mode: 'manual',
    skipWhenConfined: false,
    singleQueryMode: attended(singleQueryMode),
    cronMode: attended(cronMode),
  };
}
