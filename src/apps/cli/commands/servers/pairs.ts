import { PosternError } from '../../../../lib/errors.js';

/** A refusal never quotes the word, which may be a secret. */
export function readVariables(pairs: readonly string[] = []): Record<string, string> {
  return readPairs(pairs, /^([A-Za-z_]\w*)=(.*)$/s, '--env takes NAME=VALUE, with a name of letters, digits and _.');
}

export function readHeaders(pairs: readonly string[] = []): Record<string, string> {
  return readPairs(pairs, /^\s*([\w!#$%&'*+.^`|~-]+)\s*[:=]\s*(\S.*)$/, '--header takes "Name: value", on one line.');
}

function readPairs(pairs: readonly string[], shape: RegExp, refusal: string): Record<string, string> {
  return Object.fromEntries(
    pairs.map((pair) => {
      const [, name, value] = shape.exec(pair) ?? [];
      if (name === undefined || value === undefined) throw new PosternError('usage', refusal);
      return [name, value];
    }),
  );
}
