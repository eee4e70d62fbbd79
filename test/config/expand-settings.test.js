import { expect, test } from 'vitest';
import { expandSettings } from '../../src/config/load.js';
import { parseSettings } from '../../src/config/parse.js';

const expanded = (written, env = {}) =>
  expandSettings({ ...parseSettings(JSON.stringify(written), 'c'), env }, { userHome: '/u', workspace: '/w' });

test('paths, the OSV address and the smart model take references', () => {
  const { settings, warnings } = expanded(
    {
      terminal: { cwd: '${workspaceFolder}/${PART:-app}' },
      security: { tirith_path: '${userHome}/bin/tirith', osv_url: '${env:OSV}' },
      approvals: { smart_model: '${SMALL}' },
    },
    { OSV: 'http://127.0.0.1:9', SMALL: 'mini' },
  );
  expect(warnings).toEqual([]);
  expect(settings).toMatchObject({
    terminal: { cwd: '/w/app' },
    security: { tirith: { path: '/u/bin/tirith' }, osvUrl: 'http://127.0.0.1:9' },
    approvals: { smartModel: 'mini' },
  });
});

test('~ is left to the back end, and an unset variable is named', () => {
  const { settings, warnings } = expanded({ terminal: { cwd: '~/${A}/${B}' } }, { A: 'a' });
  expect(settings.terminal.cwd).toBe('~/a/${B}');
  expect(warnings).toEqual(['terminal.cwd refers to B, which is not set.']);
});
