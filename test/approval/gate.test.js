import { expect, test } from 'vitest';
import { createGate } from '../../src/approval/gate.js';
import { sha256 } from '../../src/lib/ids.js';
import { canonicalJson } from '../../src/lib/json.js';
import { newTurn } from '../../src/types/origins.js';
import { hostOf } from '../support/host.js';
import { newUser } from '../support/postern.js';

const OWNER = { id: 'owner', role: 'owner', scope: {} };
const CONTAINER = { confined: true, folders: { work: '/workspace', home: '/root' } };
const SITES = {
  local: { confined: false },
  native: { confined: true },
  docker: CONTAINER,
  modal: CONTAINER,
  ssh: { confined: false, folders: { work: '/workspace', home: '/workspace' } },
};
const COMMAND = { kind: 'command', command: 'rm -rf src', cwd: '/workspace' };
const WRITE = { kind: 'write', path: '/workspace/.env', given: '.env' };

/** A gate on a real store. `call` answers with `scope` if it is asked, and says who approved and what was on offer. */
async function stage(allowlist = []) {
  const { store, clock, config } = await hostOf(newUser({}));
  const plain = { redact: (text) => text };
  const call = async (action, given = {}) => {
    const { project = '/a', backend = 'local', principal = OWNER, scope = 'once', terminal, approvals } = given;
    const { settings } = config;
    const gate = createGate({
      store,
      clock,
      redactor: plain,
      exactRedactor: plain,
      knownPaths: { userHome: '/home/user', posternHome: '/home/user/.postern', configFile: '/home/user/c', project },
      settings: () => ({
        ...settings,
        terminal: { ...settings.terminal, backend, ...terminal?.(settings.terminal) },
        approvals: { ...settings.approvals, ...approvals },
      }),
      allowlist: async () => allowlist,
      addToAllowlist: async (entries) => void allowlist.push(...entries),
      tirith: async () => [],
    });
    let offered;
    const approve = async ({ choices }) => {
      offered = choices.map((choice) => choice.scope);
      return { allow: true, scope };
    };
    const { signal } = new AbortController();
    const context = { principal, conversationId: 'c', turn: newTurn(), workspace: project, signal, emit: () => {} };
    const proposal = { tool: 't', actions: [action], executor: SITES[backend], beforeWait: async () => {} };
    await gate(proposal, { ...context, prompter: { approve } });
    return offered;
  };
  return { store, allowlist, call, asks: async (...args) => (await call(...args)) !== undefined };
}

test.each([
  ['docker', COMMAND],
  ['docker', WRITE],
  ['ssh', COMMAND],
  ['native', COMMAND],
])('an "always" on %s holds for that project and back end alone: %o', async (backend, action) => {
  const { call, asks, allowlist } = await stage();
  expect(await call(action, { backend, scope: 'always' })).toEqual(['once', 'session', 'always']);
  expect(await asks(action, { backend })).toBe(false);
  expect(await asks(action, { backend, project: '/b' })).toBe(true);
  expect(await asks(action, { backend: 'modal' })).toBe(true);
  expect(await asks(action, { backend: 'local' })).toBe(true);
  expect(allowlist).toEqual([]);
});

test.each([
  ['docker', ({ container }) => ({ container: { ...container, volumes: ['/data:/workspace'] } })],
  ['ssh', () => ({ ssh: { host: 'other' } })],
])('an "always" on %s does not reach files that were not there', async (backend, terminal) => {
  const { call, asks } = await stage();
  await call(COMMAND, { backend, scope: 'always' });
  expect(await asks(COMMAND, { backend, terminal })).toBe(true);
});

test('grants that name only /workspace hold in no container, and still hold for such a project here', async () => {
  const { store, asks } = await stage([{ command: COMMAND.command, project: '/workspace' }]);
  const subject = sha256(canonicalJson(['/workspace', [['write', WRITE.path]]]));
  await store.grants.add({ principal: 'owner', subject, label: 'old', conversationId: null, server: null });
  for (const action of [COMMAND, WRITE]) {
    expect(await asks(action, { backend: 'docker' })).toBe(true);
    expect(await asks(action, { project: '/workspace' })).toBe(false);
  }
});

test.each(['guest', 'client'])(
  'an "always" for a %s holds for it and its sub-agents, and nobody else',
  async (role) => {
    const { call, asks } = await stage();
    const principal = { id: `${role}:1`, role, scope: {} };
    const subAgent = { ...principal, parent: principal };
    const action = { ...COMMAND, cwd: '/a' };
    expect(await call(action, { principal: subAgent, scope: 'always' })).not.toContain('rule');
    expect(await asks(action, { principal })).toBe(false);
    expect(await asks(action, { principal: { ...principal, id: `${role}:2` } })).toBe(true);
    expect(await asks(action)).toBe(true);
  },
);

test('an "always" for a job that was removed meanwhile leaves nothing', async () => {
  const { call, store, allowlist } = await stage();
  await call(COMMAND, { principal: { id: 'job:gone', role: 'job', scope: {} }, scope: 'always' });
  expect([await store.grants.list(), allowlist]).toEqual([[], []]);
});

test.each(['native', 'docker'])('on %s, skip_when_confined skips only what stays inside', async (backend) => {
  const { asks } = await stage();
  const given = { backend, approvals: { skipWhenConfined: true } };
  expect(await asks(COMMAND, given)).toBe(false);
  for (const command of ['npm publish', 'git push -f', 'rm -rf dist && make deploy'])
    expect(await asks({ ...COMMAND, command }, given), command).toBe(true);
});
