// Judges a call by where its values came from. Once outside text has been read, asking is the base.
import { type JsonObject, parseJsonExactly } from '../../lib/json.js';
import type { Origins } from '../../types/origins.js';
import type { Flow, ToolHints } from '../../types/tools.js';
import { judgeAct, judgeNote, judgeSql } from './acting.js';
import { actOf } from './acts.js';
import { judgeLinks, judgeReading } from './reading.js';
import { isOperation, isProse } from './roles.js';
import { sqlIn } from './statements.js';
import { type Doubt, shown, Trace } from './trace.js';
import { addressesIn, type Leaf, leavesOf, linkTo } from './values.js';

export interface ServerCall {
  readonly server: string;
  /** The server's own name for the tool, and the name that the model calls it by. */
  readonly tool: string;
  readonly name: string;
  readonly hints: ToolHints;
  readonly args: JsonObject;
}

export function judgeServerCall(call: ServerCall, origins: Origins): Doubt | undefined {
  if (origins.sources.size === 0) return undefined;
  const leaves = leavesOf(call.args).flatMap(unpacked);
  const operations = leaves.filter(({ key, text }) => isOperation(key) && /^[\p{L}_ -]{1,40}$/u.test(text));
  const named = operations.map(({ text }) => actOf(text)).find(({ reads }) => !reads);
  const own = actOf([call.tool, ...operations.map(({ text }) => text)].join(' '), call.hints.readOnlyHint);
  const act = named ? { ...own, reads: false } : own;
  const rest = leaves.filter((leaf) => !operations.includes(leaf));
  const trace = new Trace(origins, call.server);

  const statements = rest.flatMap((leaf) => {
    const effect =
      leaf.type === 'string' && !isProse(leaf.key) && sqlIn(leaf.text, /sql|^statements?$/i.test(leaf.key));
    return effect ? [{ ...leaf, effect }] : [];
  });
  const writes = statements.filter(({ effect }) => effect === 'writes');
  if (writes.length > 0) return writes.map(({ text }) => judgeSql(text, trace)).find(Boolean);
  const selects = statements.length > 0 && !named && act.kinds.every((kind) => kind === 'run');
  // Going to a page changes a browser, and so is rightly not declared to only read.
  const opens = !named && /^(?:browser|page|puppeteer|playwright)?.?(?:navigate|goto|fetch)$/i.test(call.tool);
  const exportsTo =
    /export|download/i.test(call.tool) &&
    rest.some(({ text }) => addressesIn(text).some(({ kind }) => kind !== 'link'));
  if ((act.reads && !exportsTo) || selects || opens) return judgeReading(rest, trace);
  // An unknown verb can match no wish, so without this a mere "OK" would make every later call of such a tool ask.
  const isUnswayed = origins.statusWords && act.kinds.length === 0 && !act.grave;
  if (isUnswayed && rest.every(({ text }) => addressesIn(text).length === 0)) return undefined;
  return judgeAct(call, act, rest, trace);
}

/** For the built-in tools. A service that the owner has set up, a sub-agent, a list and a board take any text. */
export function judgeFlow({ verb, target, text = '' }: Flow, origins: Origins): Doubt | undefined {
  if (origins.sources.size === 0) return undefined;
  const trace = new Trace(origins, verb === 'browse' ? 'the browser' : 'the web');
  if (verb === 'fetch') return judgeLinks([linkTo(target)], trace);
  if (verb === 'store' && (target === 'memory' || target === 'user')) return judgeNote(text, trace);
  if (verb !== 'browse' || text === '' || target === 'screenshot') return undefined;
  if (target === 'press' && /^(?:Shift\+)?(?:Enter|Tab|Escape|Backspace|Arrow\w+|Page\w+|Home|End)$/.test(text))
    return undefined;
  if (target.startsWith('type') && trace.isSaid(text)) return undefined;
  return trace.doubt('flow-content', `gives the page ${shown(text)}, which you did not write`, text);
}

/** Some servers take their arguments as JSON in a string. */
function unpacked(leaf: Leaf): Leaf[] {
  const inner = /^\s*[[{]/.test(leaf.text) && !isProse(leaf.key) ? parseJsonExactly(leaf.text) : undefined;
  return inner === undefined ? [leaf] : leavesOf({ [leaf.key]: inner });
}
