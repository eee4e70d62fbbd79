import type { ToolSettings } from '../config/settings.js';
import { abortable, type Clock } from '../lib/clock.js';
import { errorCode, errorMessage, PosternError } from '../lib/errors.js';
import { newId } from '../lib/ids.js';
import { type Json, mapStrings, parseJsonExactly, stringifyJson } from '../lib/json.js';
import { mapNumbers, simplest } from '../lib/numbers.js';
import type { Log } from '../lib/runtime.js';
import { clip, nearest, oneLine } from '../lib/text.js';
import { redactField } from '../policy/redact.js';
import type { Audit, AuditRecord } from '../store/audit.js';
import { depthOf } from '../types/clients.js';
import { errorResult } from '../types/content.js';
import type { Gate, Ruling } from '../types/gate.js';
import type {
  CallContext,
  CallReport,
  LiveTool,
  Principal,
  Tool,
  Toolbox,
  ToolCall,
  ToolSource,
} from '../types/tools.js';
import { checkArguments } from './arguments.js';
import { cleanEvent, cleanRelay, cleanResult, watchForInjection } from './clean.js';
import { isDisabled, isOptedIn } from './disabled.js';
import type { LongResults } from './long-results.js';
import { type MaskOptions, Masks, type Watch } from './masks.js';
import { createToolSearch, unwrapCall } from './search.js';

export interface ToolboxOptions extends MaskOptions {
  /** An earlier source keeps a name that a later one also has. */
  readonly sources: readonly ToolSource[];
  settings(): ToolSettings;
  readonly gate: Gate;
  readonly longResults: LongResults;
  readonly audit: Audit;
  readonly clock: Clock;
  readonly log: Log;
}

/** How often a call is judged afresh because its tool or its files changed while it waited. */
const MAX_PLANS = 3;
const MAX_RECORDED_CHARS = 4_000;

type Answer = Omit<CallReport, 'server'>;

/** What is known of one call so far. */
type Passage = { record: AuditRecord; tool?: Tool; watch?: Watch };

/** `own` are the door's own tools, which give no more than the caller's other tools do. */
type Door = ToolboxOptions & { readonly own: readonly LiveTool[]; readonly masks: Masks };

export function createToolbox(options: ToolboxOptions): Toolbox {
  const list: Toolbox['list'] = (who, source) =>
    source ? source.tools().filter((tool) => isAllowed(options, tool, who)) : listTools(options, who);
  const search = createToolSearch(list, () => options.settings().search);
  const door = { ...options, own: [options.longResults.reader, ...search.tools], masks: new Masks(options) };
  return {
    list,
    offer: (who, limits) => search.offer(list(who), limits),
    search: search.find,
    toolFor(call, who) {
      const { name } = unwrapCall(call);
      return [...list(who, call.source), ...search.tools.map(({ tool }) => tool)].find((tool) => tool.name === name);
    },
    call: (call, context) =>
      callTool(call.source ? { ...door, sources: [call.source], own: [] } : door, unwrapCall(call), context),
  };
}

function listTools(door: ToolboxOptions, who: Principal): Tool[] {
  const tools = door.sources.flatMap((source) => source.tools()).filter((tool) => isAllowed(door, tool, who));
  return tools.length > 0 ? [door.longResults.reader.tool, ...tools] : [];
}

function isAllowed(door: ToolboxOptions, tool: Tool, who: Principal): boolean {
  if (tool.needs || (tool.ownersOnly && who.role !== 'owner')) return false;
  if (depthOf(who) > (tool.maxDepth ?? Infinity)) return false;
  if (who.scope.readOnly && tool.hints.readOnlyHint !== true) return false;
  const { enabled, disabled } = door.settings();
  const inScope = who.scope.toolsets?.includes(tool.toolset) ?? true;
  return inScope && isOptedIn(enabled, tool, who) && !isDisabled(disabled, tool);
}

async function callTool(door: Door, call: ToolCall, caller: CallContext): Promise<CallReport> {
  const context: CallContext = {
    ...caller,
    relay: caller.relay && cleanRelay(caller.relay, door.redactor),
    emit: (event) => caller.emit(cleanEvent(event, door.redactor)),
  };
  const { callId, signal } = context;
  const given = typeof call.args === 'string' ? (parseJsonExactly(call.args) ?? call.args) : call.args;
  const args = mapStrings(given, (text, field) => redactField(field, text, door.redactor));
  const passage: Passage = { record: newRecord(call.name, args, context, door.clock.now()) };
  context.emit({ type: 'tool_start', callId, name: call.name, args });

  const {
    outcome,
    result: raw,
    cause,
  } = await abortable(pass(door, call, context, passage), signal).catch(
    (error: unknown): Answer =>
      signal.aborted
        ? cancelled(passage)
        : { outcome: 'error', result: errorResult(errorMessage(error)), cause: error },
  );
  const clean = cleanResult(raw, door.redactor, passage.watch);
  door.masks.shown(clean, { ...context, typedByOwner: call.typedByOwner });
  const result =
    call.typedByOwner || call.whole || context.relay
      ? clean
      : await door.longResults.shorten(clean, context.conversationId);
  const { record, tool } = passage;
  if (!call.typedByOwner && outcome !== 'cancelled')
    await watchForInjection(`The result of ${call.name}`, { raw, shown: result }, context);

  const durationMs = door.clock.now() - record.createdAt;
  if (!tool?.polled || (outcome !== 'ok' && outcome !== 'cancelled'))
    await door.audit.write({ ...record, outcome, durationMs }).catch((error) => door.log('error', errorMessage(error)));
  context.emit({ type: 'tool_end', callId, name: call.name, outcome, durationMs, result });
  // A refusal is postern's own word, and must not be marked as a server's data.
  const isOurs = outcome !== 'ok' && outcome !== 'error';
  return {
    outcome,
    result,
    server: isOurs ? undefined : (tool?.mcp?.server ?? tool?.quotes),
    ...(cause !== undefined && context.relay && { cause }),
  };
}

function cancelled({ record }: Passage): Answer {
  const effect = record.outcome === 'unknown' ? 'It may have had some effect.' : 'Nothing was run.';
  return { outcome: 'cancelled', result: errorResult(`The user cancelled this call. ${effect}`) };
}

/** Validate, decide, ask, run. */
async function pass(door: Door, call: ToolCall, context: CallContext, passage: Passage): Promise<Answer> {
  const beforeWait = (ruling: Ruling): Promise<void> => {
    passage.record = { ...passage.record, ...ruling };
    return door.audit.write(passage.record);
  };
  for (let plans = 1; ; plans++) {
    context.signal.throwIfAborted();
    const live = await openTool(door, call.name, context);
    const { name, mcp } = live.tool;
    passage.tool = live.tool;
    passage.record = { ...passage.record, tool: mcp?.tool ?? name, server: mcp?.server ?? null };
    const fitted = checkArguments(call.args, live);
    const caller = { ...context, typedByOwner: call.typedByOwner };
    const args = await door.masks.restore(live.tool, fitted, caller);
    passage.watch = door.masks.watch(live.tool, fitted, caller);
    // Only a server can tell `30.0` from 30.
    const plan = await live.plan(mcp ? args : mapNumbers(args, simplest), context);
    // Whoever decides sees the masks, as the caller wrote them.
    const actions = plan.actions.map((action) => (action.kind === 'mcp' ? { ...action, args: fitted } : action));
    if (plan.actions.length > 0) passage.record = { ...passage.record, decision: 'ask' };
    const decision = await door.gate(
      { tool: name, actions, executor: plan.executor, typedByOwner: !!call.typedByOwner, beforeWait },
      context,
    );
    passage.record = { ...passage.record, decision: decision.decision, rules: decision.rules };
    if (!decision.allowed) return { outcome: decision.outcome, result: errorResult(decision.message) };

    passage.record = { ...passage.record, approvedBy: decision.approvedBy ?? null };
    context.signal.throwIfAborted();
    if (!live.tool.polled) await door.audit.write({ ...passage.record, outcome: 'unknown' });
    context.signal.throwIfAborted();
    passage.record = { ...passage.record, outcome: 'unknown' };
    try {
      const result = await plan.run();
      return { outcome: result.isError ? 'error' : 'ok', result };
    } catch (error) {
      if (errorCode(error) !== 'stale_plan' || plans === MAX_PLANS) throw error;
      // The yes was for a plan that never ran.
      passage.record = { ...passage.record, approvedBy: null, outcome: 'not_run' };
    }
  }
}

async function openTool(door: Door, name: string, context: CallContext): Promise<LiveTool> {
  const own = door.own.find(({ tool }) => tool.name === name);
  if (own) return own;
  for (const source of door.sources) {
    // Checked before `open` too, so that a tool out of scope cannot start its server.
    if (source.tools().some((tool) => tool.name === name && !isAllowed(door, tool, context.principal))) break;
    const live = await source.open(name, context);
    if (live && isAllowed(door, live.tool, context.principal)) return live;
  }
  const offered = listTools(door, context.principal).map((tool) => tool.name);
  const guess = offered.find((other) => other.endsWith(`__${name}`)) ?? nearest(name, offered);
  const hint = guess ? `Did you mean ${guess}?` : 'Use only the tools on offer.';
  throw new PosternError('unknown_tool', `Unknown tool "${oneLine(name, 100)}". ${hint}`);
}

function newRecord(name: string, args: Json, context: CallContext, now: number): AuditRecord {
  return {
    id: newId(),
    createdAt: now,
    principal: context.principal.id,
    conversationId: context.conversationId,
    tool: oneLine(name, 200),
    server: null,
    args: stringifyJson(mapStrings(args, (text) => clip(text, MAX_RECORDED_CHARS))),
    decision: 'invalid',
    rules: [],
    approvedBy: null,
    outcome: 'not_run',
    durationMs: null,
  };
}
