import { type Conversation, openConversation } from '../agent/conversation.js';
import { loadRuleFiles } from '../agent/rule-files.js';
import { systemPrompt } from '../agent/system-prompt.js';
import type { Folder } from '../host.js';
import { once } from '../lib/once.js';
import type { Models } from '../model/cache.js';
import type { StateOptions } from '../tools/state/types.js';
import type { Principal } from '../types/tools.js';
import type { State } from './state.js';
import type { Foundation } from './types.js';

/** A busy gateway opens many conversations a second, and they share one reading of the rule files. */
const RULES_FRESH_MS = 1_000;

export interface Conversations {
  open(principal: Principal, id: string): Conversation;
  readonly delegate: StateOptions['runSubAgent'];
}

export function wireConversations(
  base: Foundation,
  { tools, state, models }: { tools: Pick<Folder, 'toolbox' | 'servers'>; state: State; models: Models },
): Conversations {
  const { toolbox, servers } = tools;
  const { workspace, knownPaths, store, clock, notify, exactRedactor } = base;
  let last: { at: number; rules: Promise<string> } | undefined;
  const readRules = (): Promise<string> => {
    if (!last || clock.now() - last.at > RULES_FRESH_MS) {
      last = { at: clock.now(), rules: loadRuleFiles({ workspace, knownPaths, notify, isTrusted: store.trusted.has }) };
    }
    return last.rules;
  };
  const promptFor = (principal: Principal, id: string): ((signal: AbortSignal) => Promise<string>) => {
    // A guest could have the model recite its prompt.
    const isGuest = principal.role === 'guest';
    const ruleFiles = once(() => (isGuest ? '' : readRules()));
    const briefing = once(() => state.briefing(principal, toolbox.list(principal), id));
    return async (signal) => {
      const [rules, kept] = await Promise.all([ruleFiles(), briefing(), servers.settled(signal)]);
      const parts = {
        workspace: isGuest ? undefined : workspace,
        now: clock.now(),
        ruleFiles: rules,
        state: kept,
        servers: servers.briefing(principal.scope.toolsets),
      };
      return exactRedactor.redact(systemPrompt(parts));
    };
  };
  return {
    open: (principal, id) =>
      openConversation({
        id,
        principal,
        workspace,
        toolbox,
        store: store.conversations,
        redactor: exactRedactor,
        maxSteps: () => base.config.settings.maxSteps,
        systemPrompt: promptFor(principal, id),
      }),
    async delegate(task, context) {
      const { runSubAgent } = await import('../agent/sub-agent.js');
      const prompt = promptFor(context.principal, context.conversationId);
      return runSubAgent(task, {
        toolbox,
        context,
        model: context.sampler ?? (await models.open()),
        maxSteps: base.config.settings.delegation.maxSteps,
        systemPrompt: () => prompt(context.signal),
      });
    },
  };
}
