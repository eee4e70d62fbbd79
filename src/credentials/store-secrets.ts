import { expandKnown } from '../config/expand.js';
import { type Part, parseTemplate } from '../config/template.js';
import type { Environment } from '../lib/runtime.js';
import { isBasicVariable } from '../sandbox/env.js';

const OWN_VARIABLE = /^POSTERN_STORE_(?:KEY|URL)$/i;
/** libpq's, such as PGPASSWORD, from which the driver takes what the URL leaves out. */
const DRIVER_VARIABLE = /^PG[A-Z]+$/i;
const PASSWORDS = /^[^/]*\/\/[^/:@]*:([^/]+)@|[?&](?:ssl)?password=([^&]+)/g;
/** A shorter password, such as `postgres`, is part of other values by chance. */
const DISTINCTIVE_CHARS = 16;

/** The store's key and URL. With them a child could approve its own commands, on every machine. */
export interface StoreSecrets {
  /** To be masked. */
  readonly values: readonly string[];
  isVariable(name: string): boolean;
  isIn(text: string): boolean;
  /** Without the variables that hold them, under whatever name. */
  withhold(env: Environment): Environment;
}

/** `template` is `store.url` as written, and `url` what that came to. A home with its own store has neither. */
export function findStoreSecrets(env: Environment, template?: string, url?: string): StoreSecrets {
  const address = (url ?? expandKnown(template ?? '', { env, userHome: '', workspace: '' })).trim();
  const given = template === undefined ? [] : [env.PGPASSWORD ?? ''];
  const passwords = [...passwordsIn(address), ...given].filter(Boolean);
  const whole = [address.includes('://') ? address : '', env.POSTERN_STORE_KEY?.trim() ?? '', ...passwords].filter(
    (value) => value.length >= DISTINCTIVE_CHARS,
  );
  const marks = [...whole, ...passwords.map((password) => `:${password}@`)];
  const mentioned = variablesIn(parseTemplate(template ?? ''));
  const isNamed = (name: string): boolean =>
    OWN_VARIABLE.test(name) || mentioned.includes(name.toUpperCase()) || (!!template && DRIVER_VARIABLE.test(name));
  const holds = (name: string, value = ''): boolean =>
    !isBasicVariable(name) &&
    (isNamed(name) || passwords.includes(value) || marks.some((mark) => value.includes(mark)));
  return {
    // A password that is a plain word would blank that word out everywhere.
    values: [...whole, ...passwords.map((password) => (/^[a-z]{1,11}$/.test(password) ? `:${password}@` : password))],
    isVariable: (name) => holds(name, env[name]),
    isIn: (text) => whole.some((value) => text.includes(value)),
    withhold: (from) => Object.fromEntries(Object.entries(from).filter(([name, value]) => !holds(name, value))),
  };
}

/** Each as written, and as the server gets it. */
function passwordsIn(url: string): string[] {
  return [...url.matchAll(PASSWORDS)].flatMap(([, beforeHost, parameter]) => {
    const written = beforeHost ?? parameter ?? '';
    return [written, new URLSearchParams(`p=${written.replace(/[+&]/g, encodeURIComponent)}`).get('p') ?? ''];
  });
}

function variablesIn(parts: readonly Part[]): string[] {
  return parts.flatMap((part) =>
    part.kind === 'variable' ? [part.name.toUpperCase(), ...variablesIn(part.fallback ?? [])] : [],
  );
}
