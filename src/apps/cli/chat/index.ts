import { existsSync } from 'node:fs';
import { type Host, modelStamp } from '../../../host.js';
import { errorCode, PosternError } from '../../../lib/errors.js';
import { findHome } from '../../../lib/home.js';
import { VERSION } from '../../../lib/package.js';
import { printable } from '../../../lib/text.js';
import type { Notice } from '../../../types/events.js';
import type { Model } from '../../../types/model.js';
import { NO_USAGE } from '../../../types/model.js';
import { terminalPrompter } from '../ask/prompter.js';
import { terminalSetup } from '../ask/setup.js';
import type { Invocation } from '../command.js';
import { offerProjectFile, openForChat, readImage } from '../commands/chat/prepare.js';
import type { ChatFlags } from '../commands/chat/register.js';
import { noticeText } from '../format.js';
import { style } from '../style.js';
import { Inbox } from './inbox.js';
import { terminalOwner } from './owner.js';
import { earlierInput, recap } from './recap.js';
import { completion } from './screen/completion.js';
import { Screen } from './screen/index.js';
import { type Session, statusLine } from './session.js';
import { slashCommands } from './slash.js';

export async function runChat(invocation: Invocation, flags: ChatFlags): Promise<void> {
  if (flags.json) throw new PosternError('usage', '--json goes with -q TEXT.');
  if (!invocation.interactive || !process.stdout.isTTY) return refuseWithoutTerminal(invocation, flags);
  invocation.requireOwner('open a chat in which approvals can be given');
  if (!invocation.configFile && !existsSync(findHome(invocation.env).configFile)) {
    await (await import('./first-run.js')).firstRun(invocation, flags.provider !== undefined);
  }

  let notify = (notice: Notice): void => invocation.tell(noticeText(notice));
  const { host, id: resumed, briefing } = await openForChat(invocation, flags, (notice) => notify(notice));
  await offerProjectFile(invocation, host, { ask: true });
  const conversation = host.conversation(terminalOwner(host, flags.toolsets), resumed);
  const attachments = await Promise.all((flags.image ?? []).map(readImage));
  const model = await findModel(invocation, host, flags);

  let quit = (): void => {};
  const left = new Promise<void>((resolve) => {
    quit = resolve;
  });
  invocation.signal.addEventListener('abort', quit);
  const inbox = new Inbox(() => session);
  const screen = new Screen({
    completion: completion({
      commands: () => slashCommands(session),
      workspace: host.workspace,
      userHome: host.home.userHome,
    }),
    history: await earlierInput(host),
    status: () => ({ line: statusLine(session), busy: inbox.busy, queued: inbox.queued }),
    onMessage: (text) => inbox.add(text),
    onInterrupt: () => void inbox.interrupt(),
    onQuit: quit,
  });
  const session: Session = {
    invocation,
    host,
    screen,
    model,
    modelChoice: { provider: flags.provider, name: flags.model },
    modelStamp: modelStamp(host.config),
    conversation,
    briefing,
    attachments,
    quit,
    prompter: terminalPrompter(screen),
    maxSteps: flags.maxTurns,
    usage: NO_USAGE,
    contextUsed: 0,
  };
  notify = (notice) => screen.transcript.notice(notice);

  screen.show(`postern ${VERSION} in ${host.workspace}\n`, style.dim);
  await recap(session);
  invocation.signal.throwIfAborted();
  screen.restore(printable(invocation.typedAhead.splice(0).join('\n')));
  screen.open();
  try {
    watchServers(session);
    host.follow();
    host.startServers(conversation.principal);
    await left;
    await inbox.interrupt();
  } finally {
    screen.close();
  }
  const { id } = session.conversation;
  if ((await host.store.conversations.list({ idOrTitle: id })).length > 0)
    invocation.tell(`Continue with: postern chat --resume ${id}`);
}

/** A missing model is the first thing to put right, so it is named first. */
async function refuseWithoutTerminal(invocation: Invocation, flags: ChatFlags): Promise<never> {
  const host = await invocation.openHost();
  await host.model({ provider: flags.provider, name: flags.model }, { signal: invocation.signal });
  throw new PosternError(
    'usage',
    'The chat needs a terminal. For one question use -q TEXT, or -q - to read it from stdin.',
  );
}

async function findModel(invocation: Invocation, host: Host, flags: ChatFlags): Promise<Model> {
  const { signal } = invocation;
  const open = (): Promise<Model> =>
    host.model({ provider: flags.provider, name: flags.model }, { setup: terminalSetup(invocation), signal });
  try {
    return await open();
  } catch (error) {
    if (errorCode(error) !== 'no_model' || flags.provider || host.config.settings.model.provider !== 'auto')
      throw error;
    await (await import('./first-run.js')).chooseModel(invocation, host.home, host.config);
    await host.reload();
    return open();
  }
}

/** Keeps the status line true, and offers each login once. */
function watchServers({ host, screen }: Session): void {
  const offered = new Set<string>();
  host.servers.watch(() => {
    for (const { name, status } of host.servers.reports()) {
      if (status === 'ready') offered.delete(name);
      if (status !== 'needsLogin' || offered.has(name)) continue;
      offered.add(name);
      screen.show(`To log in to ${name} now, type: /login ${name}`, style.yellow);
    }
    screen.refresh();
  });
}
