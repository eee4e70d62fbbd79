import { stripEscapes } from '../../lib/text.js';

/** Characters that take no room on a screen. Runs are bounded because the engine's stack grows with their length. */
const INVISIBLE = /[\x00-\x08\x0b\x0e-\x1f\x7f-\x9f\ufff9-\ufffb\p{Default_Ignorable_Code_Point}]{1,1024}/gu;

const EMOJI_END = /[\p{Extended_Pictographic}\p{Emoji_Modifier}]/u;
const EMOJI_START = /^\p{Extended_Pictographic}/u;
/** Letters and marks of scripts that are spelt with joiners: Arabic and Persian, Syriac, N'Ko, and those of South Asia. */
const JOINING_SCRIPT = /[\u0600-\u0dff\u1000-\u109f\u1780-\u18af\ufb50-\ufdff\ufe70-\ufefc]/;
/** Thai, Lao, Myanmar and Khmer mark the ends of words with a zero-width space. */
const UNSPACED_SCRIPT = /[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]/;
const RIGHT_TO_LEFT = /[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]/;
/** The only tag sequences that Unicode recommends: the flags of England, Scotland and Wales. */
const FLAGS = ['gbeng', 'gbsct', 'gbwls'].map((region) =>
  String.fromCodePoint(...[...`${region}\x7f`].map((letter) => 0xe0000 + letter.charCodeAt(0))),
);

export type HiddenRun = { index: number; run: string };

/** Each run of invisible characters that is no part of correct spelling or of an emoji. */
export function* hiddenRuns(text: string): Generator<HiddenRun> {
  for (const { 0: run, index } of text.matchAll(INVISIBLE)) {
    if (!belongs(run, text, index)) yield { index, run };
  }
}

/** The text without escape sequences and hidden characters. Emoji and joined scripts keep what they need. */
export function stripHidden(text: string): string {
  return stripEscapes(text).replace(INVISIBLE, (run: string, index: number, whole: string) =>
    belongs(run, whole, index) ? run : '',
  );
}

export function stripInvisible(text: string): string {
  return text.toWellFormed().replace(INVISIBLE, '');
}

/** Whether something is written in tag characters, which have no honest use outside three flags. */
export function hasTagText(text: string): boolean {
  if (!text.includes('\udb40')) return false;
  let length = 0;
  for (const { run } of hiddenRuns(text)) {
    length += decodeTags(run).length;
    if (length >= 8) return true;
  }
  return false;
}

/** What a model would read in tag characters, which mirror ASCII. */
export function decodeTags(run: string): string {
  const codes = [...run].map((character) => (character.codePointAt(0) ?? 0) - 0xe0000);
  return String.fromCharCode(...codes.filter((code) => code >= 0x20 && code < 0x7f));
}

function belongs(run: string, text: string, index: number): boolean {
  // Taken apart by hand: in newer Nodes, a class followed by `$` misses a character outside the basic plane.
  const before = [...text.slice(Math.max(0, index - 2), index)].at(-1) ?? '';
  const after = text.slice(index + run.length, index + run.length + 2);
  switch (run) {
    case '\ufe0e':
    case '\ufe0f':
      return EMOJI_END.test(before) || (/[\d#*]$/.test(before) && after.startsWith('\u20e3'));
    case '\u200d':
    case '\ufe0f\u200d':
      return (EMOJI_END.test(before) && EMOJI_START.test(after)) || JOINING_SCRIPT.test(before);
    case '\u200c':
      return JOINING_SCRIPT.test(before) || JOINING_SCRIPT.test(after.charAt(0));
    case '\u200b':
      return UNSPACED_SCRIPT.test(before);
    case '\u200e':
    case '\u200f':
    case '\u061c':
      // U+061C is in that range itself, and one mark is no reason for another.
      return RIGHT_TO_LEFT.test(stripInvisible(before + after));
    default:
      if (/^[\ufe00-\ufe02\u{e0100}-\u{e011f}]$/u.test(run)) return /\p{Script=Han}/u.test(before);
      return before === '\u{1f3f4}' && FLAGS.includes(run);
  }
}
