import { errorMessage, PosternError } from '../../lib/errors.js';
import type { JsonObject } from '../../lib/json.js';
import { perObject } from '../../lib/once.js';
import { ends, oneLine } from '../../lib/text.js';
import type { ToolResult } from '../../types/content.js';
import { badArguments, optionalCount } from '../arguments.js';
import { type Download, download } from '../outside/download.js';
import { webAddress } from '../outside/guard.js';
import type { OutsideKit } from '../outside/kit.js';
import { redactedResult } from '../results.js';
import { decodePage } from './charset.js';
import { type Convert, createConverter } from './convert/index.js';
import type { Page } from './convert/types.js';

const MAX_URLS = 5;
const DEFAULT_CHARS = 15_000;
const MAX_CHARS = 500_000;
/** Read beyond the limit, so that the cut hides no secret from the redactor. */
const MARGIN_CHARS = 4000;
const ACCEPT = 'text/html, application/xhtml+xml, text/markdown, application/pdf;q=0.9, */*;q=0.5';

const converterOf = perObject(({ clock }: OutsideKit) => createConverter(clock));

/** A page that fails does not fail the others. */
export async function extract(args: JsonObject, signal: AbortSignal, kit: OutsideKit): Promise<ToolResult> {
  const urls = [args.urls ?? []].flat().map(String);
  if (urls.length === 0 || urls.length > MAX_URLS) throw badArguments(`Give 1 to ${MAX_URLS} addresses in urls.`);
  const limit = optionalCount(args, 'char_limit', 1, MAX_CHARS) ?? DEFAULT_CHARS;
  const read = async (url: string): Promise<JsonObject> => {
    const got = await download(webAddress(url, kit), ACCEPT, signal, kit);
    const { title, content } = await readable(got, limit + MARGIN_CHARS, signal, converterOf(kit));
    const [shown] = ends(kit.redactor.redact(content.slice(0, limit + MARGIN_CHARS)), limit, 0);
    const page = { url: got.url, title: oneLine(title, 300), content: shown };
    if (content.length > limit) return { ...page, truncated: true, hint: 'Raise char_limit for the rest.' };
    return content ? page : { ...page, hint: 'It has no text. It may need a browser, or be a scan.' };
  };
  const results = await Promise.all(
    urls.map((url) => read(url).catch((error): JsonObject => ({ url: oneLine(url, 300), error: errorMessage(error) }))),
  );
  return {
    ...redactedResult({ results }, kit.redactor),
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
