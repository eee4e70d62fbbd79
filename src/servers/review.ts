import type { JsonObject } from '../lib/json.js';
import { differenceFromPin } from '../mcp/tools/difference.js';
import { needsReview } from '../mcp/tools/pins.js';
import type { Inspection, McpServers, ReviewState, TextFinding } from '../mcp/types.js';

export interface ReviewItem {
  /** The server's own name for the tool; null for the server's instructions. */
  readonly tool: string | null;
  readonly change: 'changed' | 'new' | null;
  readonly withheld: boolean;
  readonly findings: readonly TextFinding[];
  /** Lines that start with `+`, `-` or a space, with hidden characters spelt out. */
  readonly difference: readonly string[];
}

export interface Review {
  readonly items: readonly ReviewItem[];
  /** Accepts exactly these items. Whatever the server has changed since awaits a review of its own. */
  accept(): Promise<void>;
}

/** Connects to a server and gathers all that differs from its pins or that a scan has flagged. */
export async function openReview(servers: McpServers, name: string, signal: AbortSignal): Promise<Review> {
  return reviewOf(await servers.examine(name, signal));
}

export function reviewOf({ instructions, tools, accept }: Inspection): Review {
  const items = [
    ...itemFor(null, { instructions: instructions.text }, instructions.reviewState),
    ...tools.flatMap(({ tool, definition, reviewState }) => itemFor(tool, definition, reviewState)),
  ];
  return { items, accept: () => accept() };
}

function itemFor(tool: string | null, definition: JsonObject, reviewState: ReviewState): ReviewItem[] {
  if (!needsReview(reviewState)) return [];
  const { change = null, withheld, findings } = reviewState;
  return [{ tool, change, withheld, findings, difference: differenceFromPin(definition, reviewState) }];
}
