// `postern mcp test` and `postern mcp review`.
import { isChild } from '../../../../approval/owner.js';
import type { Host } from '../../../../host.js';
import { errorCode, errorMessage } from '../../../../lib/errors.js';
import { counted, oneLine, visible } from '../../../../lib/text.js';
import { hintsOf } from '../../../../mcp/tools/definition.js';
import { plainName } from '../../../../mcp/tools/names.js';
import { reviewCommand } from '../../../../mcp/tools/pins.js';
import type { Inspection, ToolReport } from '../../../../mcp/types.js';
import { judgeMcpCall } from '../../../../policy/mcp-call.js';
import { openReview, type ReviewItem } from '../../../../servers/review.js';
import { setServerEnabled } from '../../../../servers/switches.js';
import type { Invocation } from '../../command.js';
import { table } from '../../format.js';
import { withLogin } from './with-login.js';

interface Tested extends ToolReport {
  readonly description: string;
  /** Why every call needs a yes. An SQL argument can still make a single call ask. */
  readonly asks: string | null;
}

export async function test(invocation: Invocation, name: string, flags: { json?: boolean }): Promise<number> {
  const host = await invocation.openHost();
  const startedAt = host.clock.now();
  let inspection: Inspection;
  try {
    inspection = await withLogin(invocation, host, name, () => host.servers.examine(name, invocation.signal));
  } catch (error) {
    const message = host.redactor.redact(errorMessage(error));
    if (flags.json) invocation.printJson({ name, ok: false, error: { code: errorCode(error) ?? 'failed', message } });
    throw error;
  }
  const { settings, transport, protocolVersion, serverInfo } = inspection;
  const connectMs = host.clock.now() - startedAt;
  const tools = testedTools(inspection).map((tool) => ({
    ...tool,
    description: host.redactor.redact(tool.description),
  }));
  if (flags.json) {
    const { enabled } = settings;
    invocation.printJson({ name, ok: true, enabled, transport, protocolVersion, serverInfo, connectMs, tools });
  } else {
    const product = oneLine([serverInfo.name, serverInfo.version].join(' '), 80) || 'the server';
    invocation.print(
      `${name}: connected to ${product} over ${transport} in ${connectMs} ms, protocol ${protocolVersion}`,
    );
    for (const line of describe(tools)) invocation.print(line);
  }
  if (!settings.enabled) await offerToEnable(invocation, host, name);
  return 0;
}

function testedTools({ settings, tools, malformed }: Inspection): Tested[] {
  const { name: server, trust } = settings;
  const usable = tools.map(({ name, tool, offered, reason, definition, shown = definition, reviewState }): Tested => {
    const review = reviewState.asks ? { reason: 'it is not reviewed' } : undefined;
    const findings = judgeMcpCall({ server, tool, name, hints: hintsOf(shown), review }, { trust, ...settings.tools });
    const asks = findings.map((finding) => finding.reason).join('; ') || null;
    return {
      name,
      tool,
      offered,
      reason,
      asks,
      description: reviewState.withheld ? '' : (shown.description ?? ''),
    };
  });
  const broken = malformed.map(({ tool, problem }): Tested => {
    const reason = `malformed: ${problem}`;
    return { name: plainName(server, tool), tool, offered: false, reason, asks: null, description: '' };
  });
  return [...usable, ...broken];
}

function describe(tools: readonly Tested[]): string[] {
  const offered = tools.filter((tool) => tool.offered);
  const asking = offered.filter((tool) => tool.asks);
  const rows = tools.map(({ tool, offered, reason, asks, description }) => [
    `  ${visible(oneLine(tool, 128))}`,
    offered ? (asks ? 'asks' : '') : 'off',
    [reason, offered && asks].filter(Boolean).join('; ') || oneLine(description, 70),
  ]);
  return [
    ...(rows.length > 0 ? [table(rows)] : []),
    `${offered.length} of ${counted(tools.length, 'tool')} offered, ${asking.length} will ask first.`,
  ];
}

async function offerToEnable(invocation: Invocation, host: Host, name: string): Promise<void> {
  if (await askOwner(invocation, `${name} works but is disabled. Enable it?`)) {
    await setServerEnabled(host, name, true);
    invocation.tell(`Enabled ${name}.`);
  } else invocation.tell(`${name} is disabled. To use it, run: postern mcp enable ${name}`);
}

/** Exits with 1 while something still awaits review. */
export async function review(
  invocation: Invocation,
  server: string,
  flags: { yes?: boolean; json?: boolean },
): Promise<number> {
  invocation.requireOwner("review a server's tools");
  // The usual warnings would only tell the owner to run this command.
  const host = await invocation.openHost({ notify: () => {} });
  const { items, accept } = await openReview(host.servers, server, invocation.signal);
  if (items.length === 0) {
    if (flags.json) invocation.printJson({ server, items, accepted: false });
    else invocation.print(`${server}: nothing to review. Every tool matches its pin.`);
    return 0;
  }

  if (!flags.json) invocation.print(host.redactor.redact(items.map(describeChange).join('\n\n')));
  const what = `${counted(items.length, 'definition')} of ${server}`;
  const accepted = flags.yes === true || (!flags.json && (await askOwner(invocation, `Accept ${what}?`)));
  if (accepted) await accept();
  if (flags.json) invocation.printJson({ server, items, accepted });
  invocation.tell(
    accepted ? `Accepted ${what}.` : `Nothing was accepted. To accept, run: ${reviewCommand(server)} --yes`,
  );
  return accepted ? 0 : 1;
}

function describeChange({ tool, change, withheld, findings, difference }: ReviewItem): string {
  const subject = tool === null ? "the server's instructions" : visible(oneLine(tool, 1024));
  const state = [change, findings.length > 0 && 'flagged', withheld && 'withheld'].filter(Boolean).join(', ');
  const signs = findings.map(({ kind, excerpt }) => `! ${kind}: ${excerpt}`);
  return [`${subject} (${state})`, ...signs, ...difference].join('\n');
}

/** With no terminal, or in a process that postern started, the answer is no. */
async function askOwner(invocation: Invocation, question: string): Promise<boolean> {
  if (!invocation.interactive || isChild(invocation.env)) return false;
  const { confirm } = await import('../../ask/confirm.js');
  return confirm(invocation, question);
}
