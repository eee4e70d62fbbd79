import { parseJson } from '../../src/lib/json.js';
import { contentText } from '../../src/types/content.js';
import { newTurn } from '../../src/types/origins.js';
import { hostOf } from '../support/host.js';
import { newUser } from '../support/postern.js';

/** A host in this process with every toolset on. `call` goes through its toolbox with nobody present and nothing read. */
export async function hostWith(config = {}, env = {}) {
  const user = newUser({ tools: { enabled: ['browser', 'vision', 'image_gen', 'tts'] }, ...config }, env);
  const notices = [];
  const host = await hostOf(user, { notify: ({ text }) => notices.push(text) });
  const context = host.ownerContext({ signal: new AbortController().signal });
  const call = async (name, args = {}, other = {}) => {
    const report = await host.toolbox.call({ name, args }, { ...context, turn: newTurn(), ...other });
    const text = contentText(report.result.content);
    return { ...report, text, json: parseJson(text) };
  };
  const offered = (who = host.owner()) => host.toolbox.list(who).map(({ name }) => name);
  return { ...user, host, call, offered, notices };
}

export const allowing = (...sites) => ({ security: { private_allowlist: sites.map(({ host }) => host) } });
