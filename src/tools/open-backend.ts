// Opens a back end, after installing what it needs. Loaded at the first call that works on one.

import { join } from 'node:path';
import { PosternError } from '../lib/errors.js';
import { sha256 } from '../lib/ids.js';
import { proxyOpener } from '../net/index.js';
import { openBackend } from '../sandbox/backends/index.js';
import { contentText, textResult } from '../types/content.js';
import type { Files } from '../types/executor.js';
import type { Plan } from '../types/tools.js';
import { backendKey, editNote, installModal } from './backend.js';
import type { OpenBackend, ToolContext, ToolServices } from './context.js';
import { createJournal } from './files/edit/journal.js';
import { type EditArea, recover } from './files/edit/transaction.js';
import { openSeen } from './files/seen.js';
import { createSessions } from './terminal/job.js';

export async function open(context: ToolContext): Promise<OpenBackend> {
  const { local, knownPaths, workspace, signal } = context;
  const { settings, env } = context.config();
  const { terminal } = settings;
  if (terminal.backend === 'modal') await requireModalSdk(context);
  const executor = await openBackend(terminal, {
    local,
    env,
    knownPaths,
    workspace,
    signal,
    openProxy: proxyOpener(env),
  });
  const whereabouts = backendKey(terminal) + (terminal.backend === 'ssh' ? '' : workspace);
  const area = editArea(context, executor.files, terminal.backend, whereabouts);
  await recover(area);
  const seen = openSeen(join(knownPaths.posternHome, 'cache', 'seen'));
  return { executor, journal: createJournal(area), seen, sessions: createSessions() };
}

export function settleLocalEdit(services: ToolServices): Promise<void> {
  return recover(editArea(services, services.local.files));
}

/** `whereabouts` tells apart the machines and folders that one back end can reach, where the same path is another file. */
function editArea({ knownPaths, notify }: ToolServices, files: Files, backend = 'local', whereabouts = ''): EditArea {
  const isLocal = backend === 'local';
  const name = isLocal ? backend : `${backend}-${sha256(whereabouts).slice(0, 16)}`;
  return {
    files,
    isLocal,
    note: editNote(knownPaths, name),
    // Sandboxes and containers can have this machine's files in them.
    lock: editNote(knownPaths, backend === 'ssh' || backend === 'modal' ? name : 'local'),
    warn: (text) => notify({ level: 'warning', text }),
  };
}

/** The install is a call of its own, so it is decided, asked about and recorded like any other. */
async function requireModalSdk(context: ToolContext): Promise<void> {
  const { hasSdk } = await import('../sandbox/backends/modal-sdk.js');
  if (hasSdk(context.knownPaths.posternHome)) return;
  const { principal, callId } = context;
  // Whoever may use a tool on the back end may ask for it to be set up.
  const scope = { ...principal.scope, toolsets: [installModal.tool.toolset] };
  const { outcome, result } = await context
    .toolbox()
    .call(
      { name: installModal.tool.name, args: {} },
      { ...context, principal: { ...principal, scope }, callId: `${callId}.install` },
    );
  if (outcome === 'ok') return;
  throw new PosternError('backend_unavailable', `The modal back end needs Modal's SDK. ${contentText(result.content)}`);
}

export async function planModalInstall({ local, knownPaths, config, signal }: ToolContext): Promise<Plan> {
  const { installSdk, sdkFolder, VERSION } = await import('../sandbox/backends/modal-sdk.js');
  const summary = `Install Modal's SDK (modal@${VERSION}, from npm) into ${sdkFolder(knownPaths.posternHome)}`;
  const reason = 'installs code that postern then runs';
  return {
    actions: [
      { kind: 'effect', summary, subject: summary, findings: [{ rule: 'install-sdk', reason, level: 'ask-always' }] },
    ],
    async run() {
      await installSdk({ local, knownPaths, signal, env: config().env });
      return textResult('Installed.');
    },
  };
}
