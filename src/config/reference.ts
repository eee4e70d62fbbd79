// Writes the JSON schema and the reference page of the config keys.
import type { Key, Keys } from './keys/key.js';
import { root } from './keys/root.js';

const TABLE_HEAD = ['| Key | Value | Default | Meaning |', '|---|---|---|---|'];

/** The text of `config.schema.json`, for editors. Unknown keys are allowed, as in a whole Hermes config. */
export function renderConfigSchema(): string {
  const schema = { $schema: 'http://json-schema.org/draft-07/schema#', title: root.help, ...root.kind.schema };
  return `${JSON.stringify(schema, null, 2)}\n`;
}

/** Markdown for `docs/configuration.md`: a heading and a table for each section. */
export function renderConfigKeys(): string {
  const shown = new Set<Keys>();
  return Object.entries(root.kind.keys ?? {})
    .map(([name, key]) => {
      const { kind, help } = key;
      if (!kind.keys) return [`### \`${name}\``, '', ...TABLE_HEAD, row(name, key), ''].join('\n');
      const named = kind.keys.NAME?.kind.keys;
      const keys = named ?? kind.keys;
      const table = shown.has(keys) ? [] : ['', ...TABLE_HEAD, ...rows(keys)];
      shown.add(keys);
      return [`### \`${name}${named ? '.NAME' : ''}\``, '', help, ...table, ''].join('\n');
    })
    .join('\n');
}

function rows(keys: Keys, prefix = ''): string[] {
  return Object.entries(keys).flatMap(([name, key]) =>
    key.kind.keys ? rows(key.kind.keys, `${prefix}${name}.`) : [row(prefix + name, key)],
  );
}

function row(name: string, { kind, help, aliases = [], default: value }: Key<unknown>): string {
  const preset = value === undefined || typeof value === 'object' ? '' : `\`${value}\``;
  const also = aliases.length > 0 ? ` Also spelt ${aliases.map((alias) => `\`${alias}\``).join(', ')}.` : '';
  return `| \`${name}\` | ${kind.expected} | ${preset} | ${help}${also} |`;
}
