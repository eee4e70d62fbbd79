import { judgeCommand } from '../../../src/policy/command/index.js';
import { verdictOf } from '../../../src/types/findings.js';

export const knownPaths = {
  userHome: '/home/user',
  posternHome: '/home/user/.postern',
  configFile: '/home/user/.postern/config.yaml',
  sharedConfigs: ['/srv/fleet/shared.yaml'],
  sharedCheckouts: ['/srv/fleet'],
  project: '/home/user/project',
};
export const facts = { cwd: knownPaths.project, knownPaths, deny: [], ask: [] };

export const judge = (text, more) => judgeCommand(text, { ...facts, ...more });
export const rules = (text, more) => judge(text, more).map(({ rule }) => rule);
export const verdict = (text, more) => verdictOf(judge(text, more));
