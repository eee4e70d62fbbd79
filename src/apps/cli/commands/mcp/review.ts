import { counted, oneLine, visible } from '../../../../lib/text.js';
import { reviewCommand } from '../../../../mcp/tools/pins.js';
import { openReview, type ReviewItem } from '../../../../servers/review.js';
import type { Invocation } from '../../command.js';
import { askOwner } from './ask-owner.js';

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

  if (!flags.json) invocation.print(host.redactor.redact(items.map(describe).join('\n\n')));
  const what = `${counted(items.length, 'definition')} of ${server}`;
  const accepted = flags.yes === true || (!flags.json && (await askOwner(invocation, `Accept ${what}?`)));
  if (accepted) await accept();
  if (flags.json) invocation.printJson({ server, items, accepted });
  invocation.tell(
    accepted ? `Accepted ${what}.` : `Nothing was accepted. To accept, run: ${reviewCommand(server)} --yes`,
  );
  return accepted ? 0 : 1;
}

function describe({ tool, change, withheld, findings, difference }: ReviewItem): string {
  const subject = tool === null ? "the server's instructions" : visible(oneLine(tool, 1024));
  const state = [change, findings.length > 0 && 'flagged', withheld && 'withheld'].filter(Boolean).join(', ');
  const signs = findings.map(({ kind, excerpt }) => `! ${kind}: ${excerpt}`);
  return [`${subject} (${state})`, ...signs, ...difference].join('\n');
}
