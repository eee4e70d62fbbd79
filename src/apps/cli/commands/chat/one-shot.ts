import type { Host } from '../../../../host.js';
import { PosternError } from '../../../../lib/errors.js';
import { withNote } from '../../../../lib/files.js';
import { once } from '../../../../lib/once.js';
import { oneLine } from '../../../../lib/text.js';
import { contentText } from '../../../../types/content.js';
import type { HostEvent } from '../../../../types/events.js';
import { progressCount } from '../../../../types/events.js';
import type { Principal } from '../../../../types/tools.js';
import { terminalOwner } from '../../chat/owner.js';
import type { Invocation } from '../../command.js';
import { duration, noticeText, outcomeMark, retryNotice } from '../../format.js';
import { readStdinProse } from '../../stdin.js';
import { whatWentWrong } from './ending.js';
import { offerProjectFile, openForChat, readImage } from './prepare.js';
import type { ChatFlags } from './register.js';

const MAX_QUESTION_MIB = 16;
const REQUEST_HEAD_START_MS = 100;

/** One turn with nobody present. stdout gets the answer alone, or with `--json` the events. */
export async function runOneShot(invocation: Invocation, flags: ChatFlags, query: string): Promise<number> {
  const { signal } = invocation;
  const text = query === '-' ? withNote(await readStdinProse(MAX_QUESTION_MIB, invocation)) : query;
  if (text.trim() === '')
    throw new PosternError('usage', 'The question is empty. Give -q some text, or pipe it to -q -.');
  const images = await Promise.all((flags.image ?? []).map(readImage));

  const { host, id, briefing } = await openForChat(invocation, flags, (notice) => invocation.tell(noticeText(notice)));
  await offerProjectFile(invocation, host, { ask: false });
  const who = terminalOwner(host, flags.toolsets);
  const conversation = host.conversation(who, id);
  const setup = invocation.interactive ? (await import('../../ask/setup.js')).terminalSetup(invocation) : undefined;
  const model = await host.model({ provider: flags.provider, name: flags.model }, { setup, signal });
  const startServers = await readyServers(host, who, signal);

  const emit = (event: HostEvent): void => {
    startServers();
    if (flags.json) invocation.printJson(event);
    else showProgress(invocation, event, flags);
  };
  const result = await conversation.send([{ type: 'text', text }, ...images], {
    model,
    signal,
    emit,
    briefing,
    maxSteps: flags.maxTurns,
  });
  if (!flags.json && result.text && result.stop !== 'step_limit') invocation.print(result.text.trim());
  const problem = whatWentWrong(result);
  if (problem) invocation.tell(`postern: ${problem}`);
  return result.stop === 'answered' ? 0 : 1;
}

/**
 * Waits for servers that were never seen. If all are known, the cache has their tools, and the first model request goes
 * out ahead of them: they start after a moment, or when the returned function is called.
 */
async function readyServers(host: Host, who: Principal, signal: AbortSignal): Promise<() => void> {
  const start = once(() => host.startServers(who));
  if (host.config.settings.servers.every(({ name, enabled }) => !enabled || host.servers.inspect(name))) {
    host.clock.after(REQUEST_HEAD_START_MS, start);
  } else {
    start();
    await host.awaitServers(signal);
  }
  return start;
}

function showProgress({ tell }: Invocation, event: HostEvent, { quiet }: ChatFlags): void {
  if (event.type === 'notice') tell(noticeText(event));
  if (event.type === 'retry') tell(noticeText(retryNotice(event)));
  if (quiet) return;
  if (event.type === 'tool_progress') {
    tell(`  ${progressCount(event)} ${oneLine(event.message ?? '', 200)}`.trimEnd());
  }
  if (event.type === 'tool_end') {
    const why = event.outcome === 'error' ? `: ${oneLine(contentText(event.result.content), 200)}` : '';
    tell(
      `${outcomeMark(event.outcome)} ${oneLine(event.name, 80)} ${event.outcome} (${duration(event.durationMs)})${why}`,
    );
  }
}
