import { editConfig } from '../../../config/edit.js';
import { type Config, loadConfig } from '../../../config/load.js';
import { savedProviders } from '../../../credentials/keys.js';
import { findHome, type Home } from '../../../lib/home.js';
import { type ModelAtHand, modelsAtHand } from '../../../model/detect.js';
import { PROVIDERS } from '../../../model/providers.js';
import { createNet } from '../../../net/index.js';
import { askOne } from '../ask/menus.js';
import type { Invocation } from '../command.js';
import { addCommand } from '../commands/auth/keys.js';
import { offerImport } from '../commands/import/import.js';

type Choice = ModelAtHand & { needsKey?: boolean };

/** With no config at all: offers other clients' servers, settles the model, and saves the choices. */
export async function firstRun(invocation: Invocation, modelIsChosen: boolean): Promise<void> {
  const { env, tell } = invocation;
  const home = findHome(env);
  tell(`Welcome to postern. Your settings are saved in ${home.configFile}.`);
  await offerImport(invocation);
  const config = await loadConfig(home, env);
  if (!modelIsChosen && config.settings.model.provider === 'auto') await chooseModel(invocation, home, config);
  if (config.settings.servers.length > 0) return;
  tell('The terminal, file and web tools are built in. To add MCP servers from the catalog, run: postern mcp');
}

/** Asks unless exactly one model is ready, and saves the choice as `model` in the config. */
export async function chooseModel(invocation: Invocation, home: Home, config: Config): Promise<void> {
  const choices = await findChoices(invocation, home, config);
  const [only, another] = choices.filter(({ provider, needsKey }) => !needsKey && provider !== 'local');
  const model = only && !another ? only : await askForModel(invocation, choices);
  if (model.needsKey) await addCommand(invocation, model.provider, {});
  else if (!another && model === only) invocation.tell(`The model is ${model.name}, since ${model.why}.`);
  await editConfig(home.configFile, (draft) => {
    draft.set(['model', 'provider'], model.provider);
    draft.set(['model', 'default'], model.name);
    if (model.baseUrl) draft.set(['model', 'base_url'], model.baseUrl);
  });
}

/** Those that are ready, then those that want a key, then the embedded model. */
async function findChoices({ signal }: Invocation, home: Home, { env }: Config): Promise<Choice[]> {
  const net = createNet(env);
  const atHand: Choice[] = await modelsAtHand({ env, fetch: net.fetch, signal }).finally(() => net.close());
  const saved = await savedProviders(home);
  const others = PROVIDERS.flatMap(({ id: provider, defaultModel: name }): Choice[] => {
    if (!name || atHand.some((model) => model.provider === provider)) return [];
    const needsKey = !saved.includes(provider);
    return [{ provider, name, needsKey, why: needsKey ? 'asks for your API key' : 'its key is saved' }];
  });
  const rank = ({ provider, needsKey }: Choice): number => (provider === 'local' ? 2 : needsKey ? 1 : 0);
  return [...atHand, ...others].sort((a, b) => rank(a) - rank(b));
}

async function askForModel({ signal, typedAhead }: Invocation, choices: readonly Choice[]): Promise<Choice> {
  const items = choices.map(({ provider, name, why }) => ({
    value: provider,
    label: `${provider}: ${provider === 'local' ? 'the embedded model' : name} (${why})`,
  }));
  const picked = await askOne('Which model should answer?', items, signal, typedAhead);
  return choices.find(({ provider }) => provider === picked) as Choice;
}
