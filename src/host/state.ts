import { ruleFileDigest } from '../agent/rule-files.js';
import type { Settings } from '../config/settings.js';
import { createKanbanTools } from '../tools/kanban/index.js';
import { createSkillTools, skillBriefing } from '../tools/skills/index.js';
import type { SkillOptions } from '../tools/skills/types.js';
import { createStateTools, recall } from '../tools/state/index.js';
import type { StateOptions } from '../tools/state/types.js';
import type { CallContext, Principal, Tool, ToolSource } from '../types/tools.js';
import { isOwnKey } from './own-keys.js';
import type { Foundation } from './types.js';

/** Skills, kanban and the agent's own state. */
export interface State {
  readonly sources: readonly ToolSource[];
  /** What the system prompt says of skills and memory, to a caller who is offered these tools. */
  briefing(who: Principal, offered: readonly Tool[], conversationId: string): Promise<string>;
  /** The variables that the skills viewed in a conversation hand to its commands. */
  skillVariables(context: CallContext): Promise<string[]>;
}

export function wireState(base: Foundation, runSubAgent: StateOptions['runSubAgent']): State {
  const { store, clock, redactor, home, knownPaths } = base;
  const { notes, kanban } = store;
  const settings = (): Settings => base.config.settings;
  const skills: SkillOptions = {
    home,
    knownPaths,
    notes,
    redactor,
    settings,
    env: () => base.config.env,
    isTrusted: (text) => store.trusted.has(ruleFileDigest(text)),
    isOwnKey: (name) => isOwnKey(base.config, name) || base.storeSecrets.isVariable(name),
  };
  return {
    sources: [
      createSkillTools(skills),
      createStateTools({ store, clock, redactor, settings, runSubAgent }),
      createKanbanTools({ kanban, clock, redactor }),
    ],
    async briefing(who, offered, conversationId) {
      const has = (wanted: string): boolean => offered.some(({ name }) => name === wanted);
      const parts = await Promise.all([
        has('skill_view') && skillBriefing(skills),
        has('memory') && recall(notes, settings().memory, who, conversationId),
      ]);
      return parts.filter(Boolean).join('\n\n');
    },
    async skillVariables({ principal, conversationId }) {
      const names = await notes.get({ principal: principal.id, conversationId, kind: 'variables' });
      // The config may have made one of them a provider's key since.
      return names?.filter((name) => !skills.isOwnKey(name)) ?? [];
    },
  };
}
