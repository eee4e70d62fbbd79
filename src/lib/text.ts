// Outside text made fit to show, and small helpers for words.
const ESCAPE_SEQUENCE = /(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]|\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)|\x1b[ -/]*[0-~]/g;
const CONTROL = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;
const UNSEEN = /(?![\n\t ])[\p{Cc}\p{Cf}\p{Cs}\p{Z}\p{Default_Ignorable_Code_Point}]/gu;

/** Halves of characters go first: removing what stands between two would make a new character that no check has seen. */
export function stripEscapes(text: string): string {
  return text.toWellFormed().replace(ESCAPE_SEQUENCE, '');
}

/** Outside text made safe for a terminal: no escape sequence, control character or direction override is left. */
export function printable(text: string): string {
  return stripEscapes(text).replace(CONTROL, '');
}

/** For text that a person must judge: each character that would not show is spelt out, as in `<U+200B>`. */
export function visible(text: string): string {
  return text.replace(UNSEEN, (character) => {
    const hex = (character.codePointAt(0) ?? 0).toString(16).toUpperCase();
    return `<U+${hex.padStart(4, '0')}>`;
  });
}

/** At most `length` characters on one line. */
export function oneLine(text: string, length: number): string {
  const line = text
    .slice(0, length * 8)
    .replace(/\s+/g, ' ')
    .trim();
  return line.length > length ? `${line.slice(0, length - 1).replace(/[\ud800-\udbff]$/, '')}…` : line;
}

/** Shell-style matching as Hermes has it: `*` and `?` match any character, and `[a-z]` and `[!a-z]` a set. */
export function matchesGlob(pattern: string, text: string): boolean {
  const tokens = pattern.match(/\[!?\]?[^\]]*\]|[\s\S]/gu) ?? [];
  const characters = [...text];
  let token = 0;
  let lastStar = -1;
  let resumeAt = 0;
  for (let at = 0; at < characters.length; ) {
    if (tokens[token] === '*') {
      lastStar = token++;
      resumeAt = at;
    } else if (matchesOne(tokens[token], characters[at] ?? '')) {
      token++;
      at++;
    } else if (lastStar >= 0) {
      token = lastStar + 1;
      at = ++resumeAt;
    } else return false;
  }
  return tokens.slice(token).every((rest) => rest === '*');
}

function matchesOne(token: string | undefined, character: string): boolean {
  if (token === undefined) return false;
  if (token === '?' || token === character) return true;
  if (token.length < 3 || !token.startsWith('[')) return false;
  const negated = token[1] === '!';
  const ranges = [...token.slice(negated ? 2 : 1, -1).matchAll(/(.)(?:-(.))?/gsu)];
  return negated !== ranges.some(([, from = '', to = from]) => character >= from && character <= to);
}

/** The candidate that `word` is most likely a slip for, if any is close. */
export function nearest(word: string, candidates: Iterable<string>): string | undefined {
  let best: string | undefined;
  let least = Math.min(4, Math.max(2, Math.floor(word.length / 3))) + 1;
  for (const candidate of candidates) {
    if (Math.abs(candidate.length - word.length) >= least) continue;
    const distance = editDistance(word.toLowerCase(), candidate.toLowerCase());
    if (distance < least) [best, least] = [candidate, distance];
  }
  return best;
}

function editDistance(a: string, b: string): number {
  let row = Array.from({ length: b.length + 1 }, (_, index) => index);
  for (let i = 0; i < a.length; i++) {
    const next = [i + 1];
    for (let j = 0; j < b.length; j++) {
      next.push(Math.min((next[j] ?? 0) + 1, (row[j + 1] ?? 0) + 1, (row[j] ?? 0) + Number(a[i] !== b[j])));
    }
    row = next;
  }
  return row[b.length] ?? 0;
}

/** `3 tools`, `1 tool`. */
export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

/** The first `head` and last `tail` characters, without splitting a surrogate pair. */
export function ends(text: string, head: number, tail: number): [string, string] {
  return [
    text.slice(0, head).replace(/[\ud800-\udbff]$/, ''),
    text.slice(text.length - tail).replace(/^[\udc00-\udfff]/, ''),
  ];
}

/** Text past `length` loses its middle, and says so. */
export function clip(text: string, length: number): string {
  if (text.length <= length) return text;
  const [head, tail] = ends(text, Math.ceil(length * 0.7), Math.floor(length * 0.3));
  return `${head}\n[... ${text.length - head.length - tail.length} characters left out ...]\n${tail}`;
}
