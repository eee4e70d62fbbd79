// Turns Markdown into a platform's markup, in parts that fit its messages.
import type { Part } from '../../../types/platform.js';
import { type Block, type Dialect, plainText, sliceBlock, textOf } from './blocks.js';
import { parseMarkdown } from './parse.js';

const EMPTY: Part = { markup: '', plain: '' };
const SEEN = /[^\s\p{Default_Ignorable_Code_Point}]/u;

/** Fills messages with whole blocks, measured as they will be sent. Only a block too long for any message is cut. */
export function render(markdown: string, dialect: Dialect): Part[] {
  const parts: Part[] = [];
  let open = EMPTY;
  const close = (): void => {
    if (open !== EMPTY) parts.push(open);
    open = EMPTY;
  };
  const fitsAfter = (part: Part, block: Block): boolean =>
    isShorter(block, dialect.maxLength + 1) && fits(append(part, block, dialect), dialect);

  for (let block of parseMarkdown(markdown)) {
    while (!fitsAfter(open, block)) {
      if (open.markup.length > dialect.maxLength / 8 || fitsAfter(EMPTY, block)) close();
      if (fitsAfter(open, block)) break;
      const [head, rest] = cut(block, dialect.maxLength, (start) => fitsAfter(open, start));
      open = append(open, head, dialect);
      close();
      block = rest;
    }
    open = append(open, block, dialect);
  }
  close();
  return parts;
}

/** Looks no further than `length`, since a long block is asked again for each message that is cut from it. */
function isShorter({ spans }: Block, length: number): boolean {
  let seen = 0;
  return spans.every(({ text }) => {
    seen += text.length;
    return seen < length;
  });
}

function append(part: Part, block: Block, dialect: Dialect): Part {
  if (!SEEN.test(textOf(block.spans))) return part;
  const gap = part === EMPTY ? '' : '\n'.repeat(block.tight ? 1 : 2);
  const plain = plainText(block.spans);
  return {
    markup: part.markup + gap + dialect.write(block),
    plain: part.plain + gap + (dialect.escapePlain?.(plain) ?? plain),
  };
}

function fits({ markup, plain }: Part, { maxLength, maxBytes }: Dialect): boolean {
  return [markup, plain].every(
    (text) => text.length <= maxLength && (maxBytes === undefined || Buffer.byteLength(text) <= maxBytes),
  );
}

/** Takes the longest start that fits: up to a line's end if it can, else a word's, else a whole character's. */
function cut(block: Block, maxLength: number, fitsIn: (start: Block) => boolean): [Block, Block] {
  // A whole code point past the limit, to see whether a character goes on there.
  const window = sliceBlock(block, 0, maxLength + 2);
  const text = textOf(window.spans);
  let end = 0;
  for (let tooLong = text.length; tooLong - end > 1; ) {
    const middle = (end + tooLong) >> 1;
    if (fitsIn(sliceBlock(window, 0, middle))) end = middle;
    else tooLong = middle;
  }
  const lineEnd = text.lastIndexOf('\n', end);
  if (lineEnd > end / 2 && fitsIn(sliceBlock(window, 0, lineEnd))) {
    return [sliceBlock(window, 0, lineEnd), sliceBlock(block, lineEnd + 1)];
  }
  const wordEnd = text.lastIndexOf(' ', end - 1) + 1;
  const characterEnd = new Intl.Segmenter().segment(text).containing(end)?.index ?? 0;
  const codePointEnd = end - Number(/[\udc00-\udfff]/.test(text.charAt(end)));
  const ends = [wordEnd > end / 2 ? wordEnd : 0, characterEnd, codePointEnd];
  const at = ends.find((candidate) => candidate > 0 && fitsIn(sliceBlock(window, 0, candidate))) ?? end;
  return [sliceBlock(window, 0, at), sliceBlock(block, at)];
}
