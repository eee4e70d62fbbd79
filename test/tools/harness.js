import { mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { parseSettings } from '../../src/config/parse.js';
import { systemClock } from '../../src/lib/clock.js';
import { createRedactor } from '../../src/policy/redact.js';
import { checkArguments } from '../../src/toolbox/arguments.js';
import { createBuiltins } from '../../src/tools/index.js';
import { newOrigins } from '../../src/types/origins.js';
import { PATH, testPlace } from '../sandbox/processes.js';
import { scratch, writeTree } from '../support/postern.js';

/** The built-in tools in a throwaway project that holds `files`, with the argument checker but no gate in front of them. */
export function project(files = {}, { config = {}, env = {}, secrets = [] } = {}) {
  const userHome = scratch();
  const work = join(userHome, 'work');
  const posternHome = join(userHome, '.postern');
  mkdirSync(work);
  writeTree(work, files);
  const { settings } = parseSettings(JSON.stringify(config), 'config.yaml');
  const executor = testPlace();
  const inForce = { settings, env: { PATH, HOME: userHome, ...env } };
  const builtins = createBuiltins({
    config: () => inForce,
    home: { userHome, root: posternHome, cache: join(posternHome, 'cache') },
    clock: systemClock,
    local: executor,
    knownPaths: { userHome, posternHome, configFile: join(posternHome, 'config.yaml'), project: work },
    store: { notes: { get: async () => undefined } },
    redactor: createRedactor(secrets, { key: () => Buffer.alloc(32) }),
    notify: () => {},
    toolbox: () => ({ list: () => [] }),
  });
  onTestFinished(() => builtins.close());
  const events = [];

  const plan = async (name, args, { turn = 't1', ...overrides } = {}) => {
    const context = {
      principal: { id: 'owner', role: 'owner', scope: {} },
      conversationId: 'c1',
      turn: { id: turn, origins: newOrigins() },
      callId: 'call',
      workspace: work,
      signal: new AbortController().signal,
      emit: (event) => events.push(event),
      ...overrides,
    };
    const live = await builtins.open(name, context);
    return live.plan(checkArguments(args, live), context);
  };
  const run = async (...call) => (await plan(...call)).run();
  return {
    builtins,
    executor,
    userHome,
    work,
    events,
    plan,
    run,
    call: async (...call) => JSON.parse((await run(...call)).content[0].text),
    at: (name) => join(work, name),
    read: (name, encoding = 'utf8') => readFileSync(join(work, name), encoding),
  };
}

export const utf16 = (text) => Buffer.from(`\ufeff${text}`, 'utf16le');

const KEY_LABEL = 'RSA PRIVATE KEY';
export const KEY_BODY = ['MIIEowIBAAKCAQEAx7', 'q9Zr41LmNbVcXs0TyU', 'pW3eRt6YuIoAsDfGh8'].map((part) =>
  part.repeat(3),
);
export const PRIVATE_KEY = [`-----BEGIN ${KEY_LABEL}-----`, ...KEY_BODY, `-----END ${KEY_LABEL}-----`].join('\n');
