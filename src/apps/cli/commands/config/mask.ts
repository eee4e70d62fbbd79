import type { Config } from '../../../../config/load.js';
import { isSecretName, replaceSecrets } from '../../../../config/secrets.js';
import { escapeTemplate, parseTemplate, splitWords } from '../../../../config/template.js';
import type { Path } from '../../../../config/yaml.js';
import { isJsonObject, type Json, type JsonObject } from '../../../../lib/json.js';
import { isNumeric } from '../../../../lib/numbers.js';
import { createRedactor, MASK } from '../../../../policy/redact.js';

const HEADERS = ['headers', 'extra_headers', 'default_headers'];
const PLAIN_HEADER = /^(?:accept(?:-\w+)?|content-type|user-agent|[\w-]+-version)$/i;
/** Our own keys whose names only sound like a secret's. */
const PLAIN_KEY = /^(?:auth|redact_secrets|secret_variables|max_\w+)$/;
const SCHEME = /^(?:bearer|basic|token|bot)?\s*$/i;
const URL_LOGIN = /(?<=:\/\/)[^\s/@:]+(?=@)/g;
/** Stands for a reference while secrets are looked for, so that one that is only partly typed in is found too. */
const MARK = /\ue000(\d+)\ue001/;

/**
 * Masks the secrets in settings as they are written. References are left unexpanded, so what they stand for is never
 * at hand. `security.redact_secrets` has no say here, since this output is made to be pasted.
 */
export function maskSettings(written: JsonObject, config: Config): JsonObject {
  const { secrets, settings } = config;
  const { redact } = createRedactor(secrets, { shapes: true });
  const declared = settings.servers.flatMap((server) => server.secretVariables);
  const isSecret = (path: Path): boolean => {
    const [name = '', section = ''] = path.filter((step) => typeof step === 'string').reverse();
    if (HEADERS.includes(section)) return !PLAIN_HEADER.test(name);
    if (section === 'store' && name === 'url') return true;
    return declared.includes(name) || (isSecretName(name.replace(/(key|token)s$/i, '$1')) && !PLAIN_KEY.test(name));
  };
  const references: string[] = [];
  const withMarks = (text: string): string =>
    parseTemplate(text)
      .map((part) =>
        part.kind === 'text' ? escapeTemplate(part.text) : `\ue000${references.push(part.source) - 1}\ue001`,
      )
      .join('');
  const maskReference = (source: string, isInSecret: boolean): string => {
    const part = parseTemplate(source)[1];
    if (part?.kind === 'command') return `\${cmd:${redact(maskCommand(part.line))}}`;
    if (part?.kind !== 'variable' || !part.fallback) return source;
    const fallback = source.slice(source.indexOf(':-') + 2, -1);
    return `\${${part.name}:-${isInSecret ? MASK : maskSettings({ [part.name]: fallback }, config)[part.name]}}`;
  };
  const hide = (secret: string): string =>
    secret
      .split(MARK)
      .map((piece, at) =>
        at % 2 ? maskReference(references[Number(piece)] ?? '', true) : SCHEME.test(piece) ? piece : MASK,
      )
      .map((piece) => (piece.startsWith('${') ? `\ue000${references.push(piece) - 1}\ue001` : piece))
      .join('');
  const finish = (text: string): string =>
    text
      .split(MARK)
      .map((piece, at) => (at % 2 ? maskReference(references[Number(piece)] ?? '', false) : redact(piece)))
      .join('');

  const marked = mapLeaves(written, [], (value, path) => {
    if (isNumeric(value)) return isSecret(path) ? MASK : value;
    if (typeof value !== 'string') return value;
    const text = withMarks(path.at(-1) === 'key_cmd' ? maskCommand(value) : value);
    return isSecret(path) ? hide(text) : text.replace(URL_LOGIN, hide);
  });
  const masked = replaceSecrets(marked as JsonObject, hide);
  return mapLeaves(masked, [], (value) => (typeof value === 'string' ? finish(value) : value)) as JsonObject;
}

function mapLeaves(value: Json, path: Path, change: (leaf: Json, path: Path) => Json): Json {
  if (Array.isArray(value)) return value.map((item, index) => mapLeaves(item, [...path, index], change));
  if (!isJsonObject(value)) return change(value, path);
  const entries = Object.entries(value).map(([key, item = null]) => [key, mapLeaves(item, [...path, key], change)]);
  return Object.fromEntries(entries);
}

function maskCommand(line: string): string {
  try {
    const words = splitWords(line);
    // What `echo` prints is the secret itself.
    if (/^(?:echo|printf)$/.test(words[0] ?? '')) return `${words[0]} ${MASK}`;
    const masked = replaceSecrets({ args: words }, () => MASK).args as string[];
    return masked.some((word, index) => word !== words[index]) ? masked.join(' ') : line;
  } catch {
    return MASK;
  }
}
