// Reads Markdown into blocks.
import markdownIt, { type MarkdownIt, type Token } from 'markdown-it';
import { once } from '../../../lib/once.js';
import { printable } from '../../../lib/text.js';
import { type Block, mergeUnstyled, plainText, type Span, textOf } from './blocks.js';

/** The parser drops whatever lies deeper. */
const DEEPEST = 40;
/** Finding where to cut a text takes seconds once it has tens of thousands of styled spans. */
const MAX_STYLES = 5_000;

/** A token with those between it and its closing one. */
interface Node {
  readonly token: Token;
  readonly children: Node[];
}

interface BackendContext {
  readonly lines: readonly string[];
  /** How many lists lie around. */
  readonly depth: number;
}

/** This parser does not stall on marks that never close, which matters where a stranger can dictate a reply. */
const parser = once((): MarkdownIt => {
  // HTML, entities and link definitions stay text: a chat has no use for them, and dropping them would lose words.
  const made = markdownIt({ linkify: true, maxNesting: DEEPEST }).disable(['entity', 'reference']);
  made.linkify.set({ fuzzyLink: false, fuzzyEmail: false });
  made.normalizeLink = (address) => address;
  made.normalizeLinkText = (address) => address;
  return made;
});

export function parseMarkdown(markdown: string): Block[] {
  const text = printable(markdown).replace(/\p{Cs}/gu, '\ufffd');
  const tokens = parser().parse(text, {});
  const styles = tokens
    .flatMap(({ children }) => children ?? [])
    .filter(({ tag, nesting }) => tag && tag !== 'br' && nesting >= 0);
  if (styles.length > MAX_STYLES || tokens.some((token) => token.level >= DEEPEST - 1))
    return [{ kind: 'text', spans: [{ text }] }];
  return blocksOf(treeOf(tokens), { lines: text.split('\n'), depth: 0 });
}

function treeOf(tokens: readonly Token[]): Node[] {
  const top: Node[] = [];
  const open: Node[] = [];
  for (const token of tokens) {
    const node = { token, children: [] };
    if (token.nesting < 0) open.pop();
    else (open.at(-1)?.children ?? top).push(node);
    if (token.nesting > 0) open.push(node);
  }
  return top;
}

function blocksOf(nodes: readonly Node[], around: BackendContext): Block[] {
  return nodes.flatMap((node): Block[] => {
    const { token, children } = node;
    switch (token.type) {
      case 'fence':
      case 'code_block':
        return [codeBlock(token)];
      case 'hr':
        return [{ kind: 'text', spans: [{ text: '———' }] }];
      case 'blockquote_open':
        return blocksOf(children, around).map((block) => (block.kind === 'text' ? { ...block, kind: 'quote' } : block));
      case 'bullet_list_open':
      case 'ordered_list_open':
        return listBlocks(children, around);
      case 'table_open':
        return tableBlocks(node, around);
      default:
        return [{ kind: 'text', spans: inlineOf(node) }];
    }
  });
}

function inlineOf({ token, children: [inline] }: Node): Span[] {
  return spansOf(inline?.token.children ?? [], { bold: token.type === 'heading_open' });
}

function codeBlock({ content, info }: Token): Block {
  const language = info.trim().match(/^[\w+#.-]{1,20}$/)?.[0];
  // Anything else on the opening line is often the first line of the code.
  const heading = language === undefined && info.trim() !== '' ? `${info.trim()}\n` : '';
  return { kind: 'code', language, spans: [{ text: (heading + content).replace(/\n$/, '') }] };
}

function listBlocks(items: readonly Node[], { lines, depth }: BackendContext): Block[] {
  const first = items[0]?.token.info;
  return items.flatMap(({ token: { info: written }, children }, index) => {
    // Numbers are kept as written, unless they repeat and so are left for the reader to count.
    const marker = written === '' ? '•' : `${Number(written) + (written === first ? index : 0)}.`;
    const blocks = blocksOf(children, { lines, depth: depth + 1 });
    const opening = blocks[0]?.kind === 'text' ? blocks.shift()?.spans : undefined;
    const tight = children[0]?.token.hidden !== false && (index > 0 || depth > 0);
    return [
      { kind: 'text', tight, spans: [{ text: `${'   '.repeat(depth)}${marker} ` }, ...(opening ?? [])] },
      ...blocks,
    ];
  });
}

function tableBlocks({ token, children }: Node, { lines }: BackendContext): Block[] {
  const [header = [], ...rows] = children.flatMap((part) => part.children.map((row) => row.children.map(inlineOf)));
  const source = lines.slice(...(token.map ?? [0, 0]));
  const cellsIn = (row: string): number =>
    row
      .trim()
      .replace(/^[> ]*\||\\\||\|$/g, '')
      .split('|').length;
  // Markdown drops the cells that a row has too many of, as when code in it holds a bar.
  const losesCells = source.some((row) => cellsIn(row) > header.length);
  return losesCells ? [{ kind: 'code', spans: [{ text: source.join('\n') }] }] : layOutTable(header, rows);
}

type Style = Pick<Span, 'bold' | 'italic' | 'strike'>;

/** A longer address goes beside its label, where it can be split. Escaped, this one still fits any message. */
const LONGEST_HIDDEN_ADDRESS = 500;

function spansOf(tokens: readonly Token[], base: Style): Span[] {
  const spans: Span[] = [];
  const open: Record<string, number> = {};
  let link: { href: string; labelAt: number } | undefined;
  for (const token of tokens) {
    open[token.tag] = (open[token.tag] ?? 0) + token.nesting;
    const style = { bold: base.bold || Boolean(open.strong), italic: Boolean(open.em), strike: Boolean(open.s) };
    if (token.type === 'link_open') link = { href: String(token.attrGet('href')), labelAt: spans.length };
    else if (token.type === 'link_close' && link) {
      spans.push(...linkSpans(textOf(spans.splice(link.labelAt)), link.href, style));
    } else if (token.type === 'image') spans.push(...linkSpans(token.content, String(token.attrGet('src')), style));
    else if (token.type === 'code_inline') spans.push({ text: token.content, code: true });
    else if (token.tag === 'br') spans.push({ text: '\n' });
    else if (token.content !== '') spans.push({ ...style, text: token.content });
  }
  // Each line is two tokens, and finding where to cut a long text goes through its spans many times.
  return mergeUnstyled(spans);
}

/** Only web addresses become links: `tg://user` would ping, and `file:` means nothing on a phone. */
function linkSpans(label: string, href: string, style: Style): Span[] {
  const isWeb = /^https?:\/\/[^\s<>|`]+$/i.test(href);
  const address: Span = isWeb ? { text: href, href } : { text: href };
  if (label === href || label.trim() === '') return [address];
  if (href === '' || href === `mailto:${label}`) return [{ ...style, text: label }];
  if (isWeb && href.length <= LONGEST_HIDDEN_ADDRESS) return [{ ...style, text: label.replaceAll('\n', ' '), href }];
  return [{ ...style, text: label }, { text: ' (' }, address, { text: ')' }];
}

type Row = readonly (readonly Span[])[];

/** About what a phone shows in a fixed-width font before it wraps. */
const WIDEST_GRID = 56;
const DOUBLE_WIDTH = /[\p{Emoji_Presentation}\u1100-\u115f\u2e80-\ua4cf\uac00-\ud7a3\uf900-\ufaff\uff01-\uff60]/gu;

/** No chat draws tables. A narrow one becomes an aligned grid, and a wide one a list of records. */
function layOutTable(header: Row, rows: readonly Row[]): Block[] {
  const cells = [header, ...rows].map((row) => row.map(plainText));
  const widths = header.map((_, column) => cells.reduce((most, row) => Math.max(most, widthOf(row[column] ?? '')), 1));
  const rule = widths.map((width) => '-'.repeat(width));
  if (rows.length > 0 && rule.join(' | ').length > WIDEST_GRID) return rows.map((row) => record(header, row));
  const padded = (cell: string, column: number): string => cell + ' '.repeat((widths[column] ?? 0) - widthOf(cell));
  const lines = cells.toSpliced(1, 0, rule).map((row) => row.map(padded).join(' | ').trimEnd());
  return [{ kind: 'code', spans: [{ text: lines.join('\n') }] }];
}

function record(header: Row, row: Row): Block {
  const spans = row.flatMap((cell, column): Span[] => {
    const title = plainText(header[column] ?? []);
    return [{ text: column > 0 ? '\n' : '' }, { text: title, bold: true }, { text: title && ': ' }, ...cell];
  });
  return { kind: 'text', spans };
}

function widthOf(text: string): number {
  return [...text.replace(DOUBLE_WIDTH, '  ').replace(/\p{M}/gu, '')].length;
}
