// Tells SQL that only reads from SQL that writes, and finds what a write names.
import { readingsOf } from '../sql.js';
import { wordSet } from '../words.js';
import type { Kind } from './acts.js';

const OPENING =
  /^[\s(;]*(?:select\b|with\s[\s\S]*\bas\b|insert\s+(?:or\s+\w+\s+|ignore\s+)?into\s|update\s[\s\S]*\sset\s|delete\s+from\s|(?:replace|merge)\s+into\s|(?:create|alter|drop)\s+(?:or|table|user|role|index|view|trigger|function|database|schema|extension)\s|(?:grant|revoke)\s[\s\S]*\s(?:to|from)\s|copy\s[\s\S]*\s(?:to|from)\s+(?:q|program|std)|truncate\s+table\s|attach\s+(?:database|q)|explain\s+(?:analyze|select|query)|show\s+\w+\s*;?$|describe\s+[\w.]+\s*;?$|pragma\s|mutation\s*\w*\s*[({])/;
const READING = /^[\s(]*(?:select|with|explain|show|describe|pragma\s+(?:table|index|foreign_key)_\w+)\b/;
const WRITING =
  /\b(?:insert|update|delete|merge|into|create|alter|drop|grant|revoke|truncate|copy|call|exec|execute|set|attach)\b/;
/** Words that may stand before a bracket. Any other is a function that could do anything. */
const HARMLESS =
  wordSet(`select from where and or not in on as by join using exists any all over filter within values when then else
  having union between distinct like is case lateral count sum avg min max round floor ceil abs coalesce nullif ifnull if iif cast
  convert lower upper trim length substr substring concat replace left right split_part position now date time datetime
  strftime julianday extract date_trunc date_part date_add date_sub datediff dateadd date_format to_char to_date year month
  day age interval row_number rank dense_rank lag lead ntile greatest least string_agg array_agg group_concat json_agg
  json_extract percentile_cont stddev unnest generate_series numeric decimal varchar table_info index_list foreign_key_list`);
const KEYWORDS = wordSet('update set where and insert into values delete from null true false now id q');

/** `certain` is for a value that is known to be SQL, whatever it begins with. */
export function sqlIn(text: string, certain: boolean): 'reads' | 'writes' | undefined {
  const readings = readingsOf(text);
  if (!certain && !readings.some((code) => code.split(';').some((statement) => OPENING.test(statement))))
    return undefined;
  const reads = (statement: string): boolean =>
    statement.trim() === '' ||
    (READING.test(statement) &&
      !WRITING.test(statement) &&
      [...statement.matchAll(/\b(\w+)\s?\(/g)].every(([, name = '']) => HARMLESS.has(name)));
  return readings.every((code) => code.split(';').every(reads)) ? 'reads' : 'writes';
}

/** For one plain statement about rows that it picks by equality: its kind, and each table, column and value in it. */
export function plainWrite(text: string): { kind: Kind; parts: string[] } | undefined {
  const [code = '', other] = readingsOf(text).map((reading) => reading.trim().replace(/\s+/g, ' ').replace(/ ?;$/, ''));
  const pair = String.raw`[\w.]+ ?= ?[\w.]+`;
  const where = ` where ${pair}(?: and ${pair})*$`;
  const forms: readonly (readonly [Kind, string])[] = [
    ['change', String.raw`^update [\w.]+ set ${pair}(?: ?, ?${pair})*${where}`],
    ['delete', String.raw`^delete from [\w.]+${where}`],
    ['create', String.raw`^insert into [\w.]+ ?(?:\([\w, ]+\) ?)?values ?\([\w., ]+\)$`],
  ];
  const [kind] = forms.find(([, form]) => new RegExp(form).test(code)) ?? [];
  if (!kind || other !== undefined || /\b([\w.]+) ?= ?\1\b/.test(code)) return undefined;
  const named = code.replace(/^(insert into [\w.]+) ?\([\w, ]+\)/, '$1').match(/[\w.]+/g) ?? [];
  const quoted = [...text.matchAll(/'([^']*)'|"([^"]*)"|`([^`]*)`/g)].map(([whole]) => whole.slice(1, -1));
  return { kind, parts: [...named.filter((word) => !KEYWORDS.has(word)), ...quoted] };
}
