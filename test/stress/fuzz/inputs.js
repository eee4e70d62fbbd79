// Inputs for a target, made from the strings in its tests and the words in its source, so that they follow the code.
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';

const MARKS = [
  ...' \t\n\r\0\\"\'`$%&*+,-./:;<=>?@#!^_|~()[]{}aA01é\u00a0\u0301\u200b\u200d\u202e\u2028\ufeff\ufdfa😀\x1b',
  ...['\ud83d', '\u{e0041}', '\r\n', '\n\n', '\n ', ' \n', 'a ', 'a\n', 'a.', 'a-', '../', '%41', '\x1b[', '\x1b]'],
  ...['__proto__', 'constructor', 'toString', '$&', '-1', '1e999', '99999999999999999999', '§', 'a§ ', 'a§\n'],
];
const BRACKETS = ['()', '[]', '{}', '<>', '""', '``', '**', '__'].map((pair) => [...pair]);
const SLOT = '"\ue0ff"';

function sources(root, paths) {
  return paths
    .map((path) => join(root, path))
    .flatMap((path) =>
      statSync(path).isFile() ? path : readdirSync(path, { recursive: true }).map((name) => join(path, name)),
    )
    .filter((path) => /\.(js|ts|yaml)$/.test(path))
    .sort()
    .map((path) => ({ path, text: readFileSync(path, 'utf8') }));
}

const ESCAPES = { n: '\n', r: '\r', t: '\t', 0: '\0' };
const unescaped = (text) =>
  text.replace(/\\(?:u\{(\w+)\}|u(\w{4})|x(\w\w)|(.))/gs, (_, long, short, byte, other) =>
    other ? (ESCAPES[other] ?? other) : String.fromCodePoint(Number.parseInt(long ?? short ?? byte, 16) || 0),
  );

function stringsIn({ path, text }) {
  if (path.endsWith('.yaml')) return [text];
  const code = text.replace(/^\s*(import|\/\/|\/?\*).*$/gm, '');
  return [...code.matchAll(/'((?:[^'\\\n]|\\.)*)'|"((?:[^"\\\n]|\\.)*)"|`((?:[^`\\]|\\.){0,2000})`/gs)]
    .map(([, single, double, template]) => unescaped(single ?? double ?? template))
    .filter(Boolean);
}

/** An input is `before`, `open` many times, `middle`, `close` as often, and `after`. § stands for the repeat's number. */
export function textOf({ before, open = '', middle = '', close = '', after = '' }, length) {
  const times = open
    ? Math.max(1, Math.floor(length / (open.length + close.length + (open.includes('§') ? 3 : 0))))
    : 0;
  const opened = open.includes('§')
    ? Array.from({ length: times }, (_, at) => open.replaceAll('§', at)).join('')
    : open.repeat(times);
  return before + opened + middle + close.repeat(times) + after;
}

export function inputsFor(root, { from, samples: given = [], nests = [], keys: givenKeys }, random) {
  const files = sources(root, from);
  const found = [...new Set(files.flatMap(stringsIn))];
  const words = [...new Set(files.flatMap(({ text }) => text.match(/[$A-Za-z][\w-]{1,24}/g) ?? []))];
  const sample = () => random.pick(given.length > 0 && random.chance(0.6) ? given : found);
  const slice = (text) => text.substr(random.below(text.length), 1 + random.below(12)) || ' ';
  const token = () =>
    random.pick([
      () => random.pick(MARKS),
      () => random.pick(MARKS),
      () => slice(sample()),
      () => random.pick(words),
    ])();
  const several = (most, make) => Array.from({ length: random.below(most + 1) }, make);

  function mutated() {
    return several(4, () => random.below(4)).reduce((text, how) => {
      const at = random.below(text.length + 1);
      const [put, dropped] = [
        [token(), 0],
        ['', 1 + random.below(6)],
        [sample(), 0],
        [token(), 1],
      ][how];
      return text.slice(0, at) + put + text.slice(at + dropped);
    }, sample());
  }

  function growingText() {
    const text = random.chance(0.7) ? sample() : mutated();
    const at = random.chance(0.2) ? 0 : random.below(text.length + 1);
    const end = Math.min(text.length, at + 1 + random.below(random.pick([2, 8, 40])));
    const [before, own, rest] = [text.slice(0, at), text.slice(at, end), text.slice(end)];
    const after = random.pick([rest, own + rest, token(), '']);
    if (random.chance(0.15)) {
      const [open, close] = random.pick(nests.length > 0 && random.chance(0.7) ? nests : BRACKETS);
      return { before, open, middle: own, close: random.chance(0.8) ? close : '', after };
    }
    const open = random.pick([own, own, text.slice(0, end), random.pick(MARKS), random.pick(MARKS), token() + token()]);
    return { before, open: open || ' ', after };
  }

  const keys = givenKeys?.split(' ');
  const key = () => JSON.stringify(random.pick(random.chance(0.95) ? keys : MARKS));
  const scalar = () =>
    random.pick([
      key,
      key,
      () => JSON.stringify(mutated()),
      () => random.pick(['null', 'true', '0', '-1', '1.5', '1e999']),
    ])();
  function value(depth) {
    if (depth > 4 || random.chance(0.35)) return scalar();
    return random.chance(0.3) ? `[${several(3, () => value(depth + 1))}]` : object(depth + 1);
  }
  const object = (depth) => `{${several(4, () => `${key()}:${value(depth)}`)}}`;
  /** One of the given documents with `put` in place of a value, or beside it. */
  function altered(put) {
    const holders = [];
    const document = JSON.parse(random.pick(given), (_, item) =>
      item && typeof item === 'object' && holders.push(item) ? item : item,
    );
    for (const change of [...several(2, () => JSON.parse(value(2))), JSON.parse(SLOT)]) {
      const holder = random.pick(holders);
      const own = random.pick(Object.keys(holder)) ?? 0;
      Object.defineProperty(holder, Array.isArray(holder) || random.chance(0.5) ? own : JSON.parse(key()), {
        value: change,
        enumerable: true,
        configurable: true,
      });
    }
    const [before, after = ''] = JSON.stringify(document).split(SLOT);
    return after ? { ...put, before: before + put.before, after: (put.after ?? '') + after } : { before };
  }

  function growingJson() {
    const quoted = (text) => JSON.stringify(text).slice(1, -1);
    const { before, open, after } = growingText();
    const middle = value(3);
    return altered(
      random.pick([
        { before: `"${quoted(before)}`, open: quoted(open), after: `${quoted(after)}"` },
        { before: '[', open: `${random.pick([value(2), '"a§"'])},`, middle, after: ']' },
        { before: '{', open: `"a§":${value(2)},`, after: '"z":1}' },
        { before: '', open: '[', middle, close: ']' },
        { before: '', open: `{${key()}:`, middle, close: '}' },
        { before: '', open: `{${key()}:[`, middle, close: ']}' },
        { before: '', open: `{${key()}:{"a":`, middle, close: '}}' },
      ]),
    );
  }

  return keys
    ? { small: () => altered({ before: value(1) }), growing: growingJson }
    : { small: () => ({ before: mutated() }), growing: growingText };
}
