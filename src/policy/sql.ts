// Finds SQL that destroys data.

/** Where a string or comment ends depends on the dialect, so a text is judged under each reading. */
type Dialect = { backslashEscapes: boolean; hashComments: boolean; dollarQuotes: boolean };

const DIALECTS: readonly Dialect[] = [
  { backslashEscapes: false, hashComments: false, dollarQuotes: false },
  { backslashEscapes: false, hashComments: false, dollarQuotes: true },
  { backslashEscapes: true, hashComments: false, dollarQuotes: true },
  { backslashEscapes: true, hashComments: true, dollarQuotes: false },
];

const OBJECT =
  'table|database|schema|index|view|materialized|column|constraint|partition|user|role|owned|function|procedure|' +
  'trigger|sequence|type|extension|policy|keyspace|collection|temporary|foreign|tablespace|domain|event|stage|warehouse';
/** A statement starts the text or a line, or follows `;`, the brackets of a `WITH`, or a word that opens a block. */
export const START = String.raw`(?:^|[;()\n]|\b(?:begin|then|else|loop|analyze) )\s?`;
const NAME = String.raw`[^\s;]{1,300}`;
const ALIAS = String.raw`(?:\s(?:as\s)?\w{1,64})?`;
const END = String.raw`\s?(?:$|[;),])`;

const STATEMENTS: readonly (readonly [string, RegExp])[] = [
  ['DROP', new RegExp(String.raw`${START}(?:alter\s(?:${OBJECT})\s[^;]{1,300}?\sdrop\s|drop\s(?:${OBJECT})\b)`)],
  ['TRUNCATE', new RegExp(String.raw`${START}truncate\s(?:table\s|only\s|${NAME}(?:${END}|\s(?:cascade|restart)\b))`)],
  [
    'DELETE',
    new RegExp(
      String.raw`${START}(?:delete\s(?:${NAME}\s)?from\s(?:only\s)?${NAME}${ALIAS}(?:${END}|\s(?:where|using|returning|limit|order|join|inner|left)\b)|delete\s${NAME}\swhere\b)|\bdetach\sdelete\b|\bmatched\b[^;]{0,200}?\bthen\sdelete\b`,
    ),
  ],
  ['REPLACE', new RegExp(String.raw`${START}(?:create\sor\sreplace\stable|insert\soverwrite)\s`)],
];

const UPDATE = new RegExp(String.raw`${START}update\s(?:only\s|or\s\w{1,8}\s)?${NAME}${ALIAS}\sset\s${NAME}\s?=`);
/** T-SQL needs no semicolon between statements, but only in what is known to be SQL can these words stand anywhere. */
const ANYWHERE = new RegExp(String.raw`\b(?:(drop)\s(?:${OBJECT})|(truncate)\stable|(delete)\s(?:from|top))\b`);

/**
 * The kind of the first statement in `text` that removes data, or overwrites a whole table. Strings and comments are
 * only data. Unless `certain`, the text may be prose, such as the search "how to drop table".
 */
export function destructiveSql(text: string, certain = false): string | undefined {
  if (!/drop|truncate|delete|update|replace|overwrite/i.test(text)) return undefined;
  for (const code of readingsOf(text)) {
    const kind = STATEMENTS.find(([, pattern]) => pattern.test(code))?.[0];
    if (kind) return kind;
    if (code.split(';').some((statement) => reachesEveryRow(statement, UPDATE))) return 'UPDATE';
    const verb = certain ? ANYWHERE.exec(code)?.slice(1).find(Boolean) : undefined;
    if (verb) return verb.toUpperCase();
  }
  return undefined;
}

/** The text as each dialect reads it, in lower case and in the form that `codeOf` gives. */
export function readingsOf(text: string): string[] {
  const lower = text.toLowerCase();
  const dialects = /[\\#$]/.test(text) ? DIALECTS : DIALECTS.slice(0, 1);
  return [...new Set(dialects.map((dialect) => codeOf(lower, dialect)))];
}

/** Whether the statement has this opening, and then no `WHERE` of its own that leaves a row out. */
export function reachesEveryRow(statement: string, opening: RegExp): boolean {
  const opened = opening.exec(statement);
  if (!opened) return false;
  let depth = 0;
  const rest = statement.slice(opened.index + opened[0].length);
  for (const [token] of rest.matchAll(/[()]|\bwhere\b(?!\s(?:true|1\s?=\s?1|1)\s?$)/g)) {
    if (token === 'where' && depth === 0) return false;
    if (token === '(') depth++;
    if (token === ')' && --depth < 0) break;
  }
  return true;
}

/** The text without comments, with each quoted part as `q` and each run of white space as one character. */
function codeOf(text: string, dialect: Dialect): string {
  const opener = /['"`#]|--|\/\*(?:m?!\d*)?|\*\/|\$\w{0,63}\$/g;
  const parts: string[] = [];
  let at = 0;
  for (let match = opener.exec(text); match; match = opener.exec(text)) {
    const [mark] = match;
    const quoted = /^['"`$]/.test(mark);
    parts.push(text.slice(at, match.index), quoted && (mark[0] !== '$' || dialect.dollarQuotes) ? ' q ' : ' ');
    at = endOf(mark, text, opener.lastIndex, dialect);
    opener.lastIndex = at;
  }
  parts.push(text.slice(at));
  return parts
    .join('')
    .replace(/\s{2,}|[^\S \n]/g, (space) => (space.includes('\n') ? '\n' : ' '))
    .replace(/\[[\w ]{1,128}\]/g, 'q')
    .replace(/ ?\. ?/g, '.');
}

function endOf(mark: string, text: string, from: number, dialect: Dialect): number {
  const before = (closer: string): number => {
    const at = text.indexOf(closer, from);
    return at < 0 ? text.length : at;
  };
  if (mark === '--' || (mark === '#' && dialect.hashComments)) return before('\n');
  if (mark === '/*') return before('*/') + 2;
  if (mark.startsWith('$')) return dialect.dollarQuotes ? before(mark) + mark.length : from;
  // MySQL runs what is inside `/*! ... */`.
  if (!`'"\``.includes(mark)) return from;
  let at = from;
  while (at < text.length && text[at] !== mark) at += dialect.backslashEscapes && text[at] === '\\' ? 2 : 1;
  return at + 1;
}
