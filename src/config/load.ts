import { stat } from 'node:fs/promises';
import { PosternError } from '../core/errors.js';
import { readTextIfPresent } from '../core/files.js';
import type { Home } from '../core/home.js';
import type { Environment } from '../core/runtime.js';
import { parseEnvFile } from './dotenv.js';
import { UNENFORCED } from './keys/key.js';
import { parseSettings } from './parse.js';
import { configuredSecrets } from './secrets.js';
import type { Settings } from './settings.js';
import { unenforcedVariables } from './unenforced.js';

export interface Config {
  readonly settings: Settings;
  /** The process's variables over those of `.env`. */
  readonly env: Environment;
  /** Values to mask. */
  readonly secrets: string[];
  /** Whether there is a config file. */
  readonly exists: boolean;
  readonly warnings: string[];
}

/** Reads `config.yaml` and `.env`. With `required`, a missing config file is an error. */
export async function loadConfig(
  home: Home,
  processEnv: Environment,
  options: { required?: boolean } = {},
): Promise<Config> {
  const [text, envFile] = await Promise.all([
    readTextIfPresent(home.configFile),
    loadEnvFile(home.envFile, processEnv),
  ]);
  if (text === undefined && options.required) {
    throw new PosternError('config_missing', `There is no config file at ${home.configFile}. Check --config.`);
  }
  const filledIn = Object.entries(envFile.values).filter(([name]) => !processEnv[name]);
  const env = { ...processEnv, ...Object.fromEntries(filledIn) };
  const { settings, warnings } = parseSettings(text ?? '', home.configFile, env);
  const unenforced = unenforcedVariables(env).map((name) => `${name} ${UNENFORCED}.`);
  return {
    settings,
    env,
    secrets: configuredSecrets(settings, envFile.values, processEnv),
    exists: text !== undefined,
    warnings: [...warnings, ...envFile.warnings, ...overruledBackend(settings, env), ...unenforced],
  };
}

/** The config wins, as in Hermes, but whoever set the variable believes that commands are confined. */
function overruledBackend({ terminal }: Settings, { TERMINAL_ENV: named }: Environment): string[] {
  if (!named || named.trim().toLowerCase() === 'local' || terminal.backend !== 'local') return [];
  return ['terminal.backend in the config overrules TERMINAL_ENV, so commands run unconfined on this machine.'];
}

async function loadEnvFile(file: string, env: Environment): Promise<{ values: Environment; warnings: string[] }> {
  const text = await readTextIfPresent(file);
  if (text === undefined) return { values: {}, warnings: [] };
  const { values, unread } = parseEnvFile(text, env);
  const warnings = unread.slice(0, 5).map((line) => `${file}:${line}: this line is not NAME=value and is ignored.`);
  if (process.platform !== 'win32' && (await stat(file)).mode & 0o077) {
    warnings.push(`${file} holds secrets and is open to other users. Run: chmod 600 ${file}`);
  }
  return { values, warnings };
}
