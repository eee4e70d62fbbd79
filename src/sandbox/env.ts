// Which variables each kind of child process gets.
import { isSecretName } from '../config/secrets.js';
import type { Environment } from '../lib/runtime.js';
import { matchesGlob } from '../lib/text.js';
import { HUBS_ABOVE } from '../types/clients.js';

type Variables = Record<string, string>;

/** Who and where the user is. Programs break without these, and none is a secret. */
const BASICS = new RegExp(
  `^(?:${[
    'PATH|HOME|USER|LOGNAME|SHELL|TERM|TMPDIR|TZ|LANG|LANGUAGE|LC_(?:ALL|CTYPE|COLLATE|MESSAGES|MONETARY|NUMERIC|TIME)',
    'XDG_\\w+',
    'APPDATA|LOCALAPPDATA|USERPROFILE|USERNAME|HOMEDRIVE|HOMEPATH|SYSTEMDRIVE|SYSTEMROOT|WINDIR|COMSPEC|PATHEXT|TEMP|TMP',
    'PROGRAMDATA|PROGRAMFILES|PROGRAMFILES\\(X86\\)|PROGRAMW6432|PROCESSOR_ARCHITECTURE',
  ].join('|')})$`,
  'i',
);

/** How to reach the network from here. */
const NETWORK =
  /^(?:(?:HTTPS?|ALL|NO)_PROXY|NODE_USE_(?:ENV_PROXY|SYSTEM_CA)|NODE_EXTRA_CA_CERTS|SSL_CERT_(?:FILE|DIR)|(?:REQUESTS|CURL)_CA_BUNDLE|UV_NATIVE_TLS)$/i;

const URL_WITH_CREDENTIALS =
  /:\/\/[^\s/@:]{0,256}:[^\s/@]+@|https?:\/\/[^\s/@:]{16,}@|[?&;](?:password|pwd|secret|sig|(?:access_|api_?)?(?:token|key))=[^&;\s]/i;

export function isBasicVariable(name: string): boolean {
  return BASICS.test(name);
}

/** What an MCP server inherits, before its own `env`. */
export function serverEnvironment(env: Environment): Variables {
  return keep(env, (name) => BASICS.test(name) || NETWORK.test(name) || name === HUBS_ABOVE);
}

/** What the model's commands get: everything but secrets. `passthrough` holds names or globs. */
export function commandEnvironment(
  env: Environment,
  passthrough: readonly string[],
  isSecretValue: (value: string, name: string) => boolean = () => false,
): Variables {
  const kept = keep(env, (name, value) => {
    if (BASICS.test(name) || passthrough.some((pattern) => matchesGlob(pattern, name))) return true;
    const secretName = isSecretName(name) && !name.startsWith('GIT_CONFIG_KEY_');
    return !secretName && !URL_WITH_CREDENTIALS.test(value) && !isSecretValue(value, name);
  });
  // git refuses to run when one of its numbered settings is missing, so they stay or go together.
  const isGitSetting = (name: string): boolean => /^GIT_CONFIG_(?:COUNT|(?:KEY|VALUE)_\d+)$/.test(name);
  const broken = Object.keys(env).some((name) => isGitSetting(name) && !(name in kept));
  return broken ? keep(kept, (name) => !isGitSetting(name)) : kept;
}

/** For programs that the owner typed or configured. */
export function ownerEnvironment(env: Environment): Variables {
  return keep(env, () => true);
}

/** Only the variables with these names or globs. */
export function namedVariables(env: Environment, patterns: readonly string[]): Variables {
  return keep(env, (name) => patterns.some((pattern) => matchesGlob(pattern, name)));
}

/** Those that a shell can set, which is how they get into a sandbox. */
export function shellVariables(env: Environment): Variables {
  return keep(env, (name) => /^[A-Za-z_]\w*$/.test(name));
}

function keep(env: Environment, wanted: (name: string, value: string) => boolean): Variables {
  return Object.fromEntries(
    Object.entries(env).flatMap(([name, value]) => (value !== undefined && wanted(name, value) ? [[name, value]] : [])),
  );
}
