// Sets one entry in a client's JSON or TOML file, and keeps the rest as it is.
import { applyEdits, modify } from 'jsonc-parser';
import { isJsonObject, type Json, type JsonObject, stringifyJson } from '../../../lib/json.js';

type Path = readonly [string, string];

function lineEndOf(text: string): string {
  return text.includes('\r\n') ? '\r\n' : '\n';
}

/** The entry goes first, since a comment after the last one would otherwise end up behind ours. */
export function setInJson(text: string, path: Path, value: JsonObject): string {
  const eol = lineEndOf(text);
  const indent = /^[ \t]+(?=")/m.exec(text)?.[0] ?? '  ';
  const formattingOptions = { eol, insertSpaces: indent[0] === ' ', tabSize: indent[0] === ' ' ? indent.length : 4 };
  const source = text.trim() === '' ? `{}${eol}` : text;
  return applyEdits(source, modify(source, [...path], value, { formattingOptions, getInsertionIndex: () => 0 }));
}

/** Takes out the table's own lines and those of its sub-tables, leaves all comments, and appends the new one. */
export function setInToml(text: string, [key, name]: Path, value: JsonObject): string {
  const eol = lineEndOf(text);
  let isOurs = false;
  const kept = text.split(/(?<=\n)/).filter((line) => {
    const header = /^\s*\[\[?([^\]]*)\]\]?\s*(?:#.*)?$/.exec(line.trimEnd())?.[1]?.replace(/["'\s]/g, '');
    if (header !== undefined) isOurs = `${header}.`.startsWith(`${key}.${name}.`);
    return !isOurs || /^\s*#/.test(line);
  });
  const before = kept.join('').trimEnd();
  const table = [`[${key}.${name}]`, ...pairs(value), ''].join(eol);
  return before === '' ? table : before + eol + eol + table;
}

function pairs(table: JsonObject): string[] {
  return Object.entries(table).map(([key, value]) => `${key} = ${inline(value)}`);
}

function inline(value: Json | undefined): string {
  if (Array.isArray(value)) return `[${value.map(inline).join(', ')}]`;
  return isJsonObject(value) ? `{ ${pairs(value).join(', ')} }` : stringifyJson(value);
}
