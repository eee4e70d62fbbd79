import type { SecuritySettings, ServerSettings } from '../../config/settings.js';
import { shellWord } from '../../lib/quoting.js';
import type { Scanned } from '../survey.js';
import type { Standing } from '../types.js';
import type { Pins } from './pins.js';

const CHANGES = { changed: 'changed since it was pinned', new: 'new since the server was pinned' };

export interface Rules {
  readonly pins: Pins;
  readonly pin: ServerSettings['pin'];
  readonly scan: SecuritySettings['descriptionScan'];
}

/** Holds a tool, or a server's instructions, against its pin and its scan. */
export function standingOf(key: string, text: Scanned, rules: Rules): Standing {
  const pin = rules.pins.get(key);
  const same = pin?.digest === text.digest;
  const unpinned = rules.pin === 'strict' && rules.pins.size > 0 ? 'new' : undefined;
  const change = same ? undefined : pin ? 'changed' : unpinned;
  const flagged = text.findings.length > 0 && !(same && pin.reviewed);
  return {
    change,
    flagged,
    withheld:
      (change !== undefined && rules.pin === 'strict') || (flagged && text.hostile && rules.scan === 'withhold'),
    findings: text.findings,
    pinned: pin?.definition,
  };
}

export function needsReview(standing: Standing): boolean {
  return standing.change !== undefined || standing.flagged;
}

/** Why something awaits review, as a phrase. */
export function concernOf({ change, flagged, withheld, findings }: Standing): string | undefined {
  const kinds = [...new Set(findings.map((finding) => finding.kind))].join(', ');
  const concern = [change && CHANGES[change], flagged && `suspicious text (${kinds})`].filter(Boolean).join(', and ');
  if (concern === '') return undefined;
  return withheld ? `withheld: ${concern}` : concern;
}

export function reviewCommand(server: string): string {
  return `postern mcp review ${shellWord(server)}`;
}
