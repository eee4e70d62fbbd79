// Warnings and log lines about what a server offers.
import type { ServerSettings } from '../config/settings.js';
import { counted, oneLine, visible } from '../lib/text.js';
import type { ScannedOffer } from './scan.js';
import { type Entry, filterWarnings } from './tools/entries.js';
import { concernOf, reviewCommand } from './tools/pins.js';
import type { ReviewState } from './types.js';

const MAX_NAMED = 8;

/** What the owner should hear of a server's offer. Tools that are filtered out reach no model, and go unmentioned. */
export function warningsAbout(
  settings: ServerSettings,
  { malformed, instructions: { text } }: ScannedOffer,
  entries: readonly Entry[],
  instructions: ReviewState,
): string[] {
  const byConcern = new Map<string, string[]>();
  for (const { tool, reviewState } of entries.filter((entry) => !entry.filtered)) {
    const concern = concernOf(reviewState);
    if (concern) byConcern.set(concern, [...(byConcern.get(concern) ?? []), tool]);
  }
  const review = `Run: ${reviewCommand(settings.name)}`;
  const warnings = [...byConcern].map(([concern, tools]) => `${named(tools)}: ${concern}. ${review}`);
  // Instructions often hold a date or a count, so other numbers alone are not worth a warning at every start.
  const words = (whole: unknown): string => String(whole).replace(/\d+/g, '');
  const reworded = instructions.asks && words(text) !== words(instructions.pinned?.instructions);
  if (instructions.flagged || instructions.withheld || reworded)
    warnings.push(`instructions: ${concernOf(instructions)}. ${review}`);
  if (malformed.length > 0) {
    const described = malformed.map(({ tool, problem }) => `${tool} (${problem})`);
    warnings.push(`left out as malformed: ${named(described)}.`);
  }
  return [...warnings, ...filterWarnings(settings, entries)];
}

/** For the log: how one list differs from the one before, if it does. */
export function listDifference(before: ScannedOffer, after: ScannedOffer): string | undefined {
  const parts = [
    ...difference('tool', toolDigests(before), toolDigests(after)),
    ...difference('prompt', promptDigests(before), promptDigests(after)),
  ];
  return parts.length > 0 ? parts.join('; ') : undefined;
}

function difference(noun: string, before: Map<string, string>, after: Map<string, string>): string[] {
  const groups = {
    added: [...after.keys()].filter((name) => !before.has(name)),
    removed: [...before.keys()].filter((name) => !after.has(name)),
    changed: [...after.keys()].filter((name) => before.has(name) && before.get(name) !== after.get(name)),
  };
  return Object.entries(groups)
    .filter(([, names]) => names.length > 0)
    .map(([verb, names]) => `${verb} ${counted(names.length, noun)} (${listed(names, 100)})`);
}

function toolDigests({ tools }: ScannedOffer): Map<string, string> {
  return new Map(tools.map(({ definition, digest }) => [definition.name, digest]));
}

function promptDigests({ prompts }: ScannedOffer): Map<string, string> {
  return new Map(prompts.map((prompt) => [prompt.name, JSON.stringify(prompt)]));
}

function named(tools: readonly string[]): string {
  return `${tools.length === 1 ? 'tool' : 'tools'} ${listed(tools, MAX_NAMED)}`;
}

function listed(names: readonly string[], limit: number): string {
  const shown = names.slice(0, limit).map((name) => visible(oneLine(name, 200)));
  return shown.join(', ') + (names.length > limit ? ` and ${names.length - limit} more` : '');
}
