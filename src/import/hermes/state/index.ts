import { existsSync } from 'node:fs';
import type { Config } from '../../../config/load.js';
import { secretsOf } from '../../../config/secrets.js';
import { findStore } from '../../../credentials/store.js';
import { errorMessage } from '../../../lib/errors.js';
import type { Home } from '../../../lib/home.js';
import type { JsonObject } from '../../../lib/json.js';
import { ownersOf, principalId } from '../../../messaging/access.js';
import { createRedactor } from '../../../policy/redact.js';
import { savedVariables } from '../../../servers/saved.js';
import type { Store } from '../../../store/index.js';
import type { Notice } from '../../../types/events.js';
import { PLATFORM_NAMES } from '../../../types/platform.js';
import { shareLogins, withStore } from '../../store.js';
import type { Step } from '../files.js';
import { pairingParts } from './chats.js';
import { conversationParts } from './conversations.js';
import { jobParts } from './jobs.js';
import { memoryParts } from './memory.js';
import type { Part } from './part.js';

/**
 * Conversations, memory, pairings and jobs that the store lacks. `settings` is Hermes' config.
 * `logins` names the servers whose login files an earlier step copies, which a shared store then takes in.
 */
export async function stateSteps(
  hermes: Home,
  settings: JsonObject,
  home: Home,
  config: Config,
  logins: readonly string[] = [],
): Promise<Step[]> {
  if (hermes.root === home.root) return [];
  const variables = await savedVariables(hermes);
  const redactor = createRedactor([...config.secrets, ...secretsOf(variables)], { shapes: false });
  const access = { env: variables, settings: config.settings };
  const owners = PLATFORM_NAMES.flatMap((name) => ownersOf(access, name).map((id) => principalId(name, id)));
  const plan = async (store?: Store): Promise<Part[]> => [
    ...(await orWhyNot('conversations', conversationParts(hermes, store, redactor))),
    ...(await orWhyNot('notes', memoryParts(hermes, store, ['owner', ...owners], redactor))),
    ...(await orWhyNot('pairings', pairingParts(hermes, store))),
    ...(await orWhyNot('jobs', jobParts(hermes, store, { settings, variables }))),
  ];
  const notices: Step[] = [];
  const setting = { home, config, redactor, notify: ({ text }: Notice) => void notices.push({ text }) };
  const location = await findStore(setting);
  // Planning does not make an empty SQLite file.
  const parts = await (location === home.storeFile && !existsSync(location) ? plan() : withStore(location, plan));
  if (location !== home.storeFile && logins.length > 0) {
    const save = async (store: Store): Promise<void> => void (await shareLogins(setting, store, logins));
    parts.push({ text: 'logins go to the shared store, for every machine', save });
  }
  return [...notices, ...parts.map(({ text, save }) => ({ text, apply: save && (() => withStore(location, save)) }))];
}

function orWhyNot(what: string, parts: Promise<Part[]>): Promise<Part[]> {
  return parts.catch((error: unknown) => [{ text: `${what} are not brought: ${errorMessage(error)}` }]);
}
