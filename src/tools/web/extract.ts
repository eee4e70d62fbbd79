// web_extract: pages and PDFs as Markdown.
import { isUtf8 } from 'node:buffer';
import { errorMessage, PosternError } from '../../lib/errors.js';
import type { JsonObject } from '../../lib/json.js';
import { ends, oneLine } from '../../lib/text.js';
import type { ToolResult } from '../../types/content.js';
import type { Action, Plan } from '../../types/tools.js';
import type { ToolContext, ToolServices } from '../context.js';
import { type ArgsOf, badArguments } from '../define.js';
import { type Download, download, webAddress } from '../outside/guard.js';
import { redactedResult } from '../results.js';
import { type Convert, createConverter, type Page } from './convert/index.js';
import type { webExtract } from './index.js';

type Args = ArgsOf<typeof webExtract>;

const MAX_URLS = 5;
const DEFAULT_CHARS = 15_000;

/** Read beyond the limit, so that the cut hides no secret from the redactor. */
const MARGIN_CHARS = 4000;
const ACCEPT = 'text/html, application/xhtml+xml, text/markdown, application/pdf;q=0.9, */*;q=0.5';

const openConverter = ({ clock }: ToolServices): Convert => createConverter(clock);

export function planExtract({ urls, char_limit: limit = DEFAULT_CHARS }: Args, context: ToolContext): Plan {
  if (urls.length === 0 || urls.length > MAX_URLS) throw badArguments(`Give 1 to ${MAX_URLS} addresses in urls.`);
  const fetching = (url: string): Action[] => {
    try {
      return [{ kind: 'flow', verb: 'fetch', target: webAddress(url, context).href }];
    } catch {
      // It is refused again in the run, and reported beside the other pages.
      return [];
    }
  };
  return { actions: urls.flatMap(fetching), run: () => extract(urls, limit, context) };
}

/** A page that fails does not fail the others. */
async function extract(urls: readonly string[], limit: number, context: ToolContext): Promise<ToolResult> {
  const read = async (url: string): Promise<JsonObject> => {
    const got = await download(webAddress(url, context), ACCEPT, context);
    const { title, content } = await readable(got, limit + MARGIN_CHARS, context.signal, context.shared(openConverter));
    const [shown] = ends(context.redactor.redact(content.slice(0, limit + MARGIN_CHARS)), limit, 0);
    const page = { url: got.url, title: oneLine(title, 300), content: shown };
    if (content.length > limit) return { ...page, truncated: true, hint: 'Raise char_limit for the rest.' };
    return content ? page : { ...page, hint: 'It has no text. It may need a browser, or be a scan.' };
  };
  const results = await Promise.all(
    urls.map((url) => read(url).catch((error): JsonObject => ({ url: oneLine(url, 300), error: errorMessage(error) }))),
  );
  return {
    ...redactedResult({ results }, context.redactor),
    ...(results.every(({ error }) => error) && { isError: true }),
  };
}

/** Servers often name the wrong type, so the bytes have a say. */
async function readable(
  { url, type, bytes }: Download,
  enough: number,
  signal: AbortSignal,
  convert: Convert,
): Promise<Page> {
  if (/^\s*%PDF-/.test(bytes.toString('latin1', 0, 1024)))
    return convert({ pdf: new Uint8Array(bytes), enough }, signal);
  const text = decodePage(bytes, type);
  const [media = ''] = type.toLowerCase().split(';');
  if (/^(?:audio|video|font|image(?!\/svg))/.test(media) || text.slice(0, 4096).includes('\0')) {
    throw new PosternError('not_text', `That is ${oneLine(media, 80) || 'a binary file'}, not a page or a PDF.`);
  }
  const isHtml = media.includes('html') || (media !== 'text/plain' && /^\s*<(?:!doctype html|html)/i.test(text));
  return isHtml ? convert({ html: text, url }, signal) : { title: '', content: text.trim() };
}

const MARKS = { efbbbf: 'utf-8', fffe: 'utf-16le', feff: 'utf-16be' };
/** Browsers look at 1024 bytes, but real pages declare it later. */
const DECLARATION_BYTES = 8192;

/** In a browser's order: the byte order mark, the header, the page's own word, and last a guess. */
export function decodePage(bytes: Buffer, contentType: string): string {
  const start = bytes.toString('latin1', 0, DECLARATION_BYTES);
  const labels = [
    Object.entries(MARKS).find(([mark]) => bytes.toString('hex', 0, 3).startsWith(mark))?.[1],
    /charset\s*=\s*["']?([\w:-]+)/i.exec(contentType)?.[1],
    // A declaration that can be read as ASCII is not in UTF-16, whatever it says.
    /<(?:meta[^>]+charset|\?xml[^>]+encoding)\s*=\s*["']?(?!utf-16)([\w:-]+)/i.exec(start)?.[1],
  ];
  const declared = labels.find(isKnown) ?? (isUtf8(bytes) ? 'utf-8' : 'windows-1252');
  // As a stream, since in some versions of Node the short cut for windows-1252 decodes Latin-1.
  const decoder = new TextDecoder(declared);
  return decoder.decode(bytes, { stream: true }) + decoder.decode();
}

function isKnown(label: string | undefined): boolean {
  try {
    return label !== undefined && new TextDecoder(label).encoding !== '';
  } catch {
    return false;
  }
}
