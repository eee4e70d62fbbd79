import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { contentText } from '../../src/types/content.js';
import { hostOf } from '../support/host.js';
import { newUser } from '../support/postern.js';

test.each([[['answer']], [['answer', 'end']]])(
  'a yes runs nothing, and says why, where %j cannot write',
  async (failing) => {
    const user = newUser({});
    const host = await hostOf(user);
    for (const method of failing)
      vi.spyOn(host.store.approvals, method).mockRejectedValue(new Error('The disk is full.'));
    const prompter = { patient: true, approve: async () => ({ allow: true, scope: 'once' }) };
    const context = host.ownerContext({ signal: new AbortController().signal, prompter });
    const path = join(user.userHome, 'outside.txt');
    const { result } = await host.toolbox.call({ name: 'write_file', args: { path, content: 'x' } }, context);
    expect(contentText(result.content)).toContain('The disk is full.');
    expect([existsSync(path), await host.store.approvals.pending()]).toEqual([false, []]);
  },
);
