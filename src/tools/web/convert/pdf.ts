import { getDocumentProxy } from 'unpdf';
import type { Page } from './index.js';

const MAX_PAGES = 1000;

/** Stops at the page on which there are `enough` characters. */
export async function readPdf(bytes: Uint8Array, enough: number): Promise<Page> {
  const pdf = await getDocumentProxy(bytes, { verbosity: 0 });
  let content = '';
  for (let number = 1; number <= Math.min(pdf.numPages, MAX_PAGES) && content.length < enough; number++) {
    const { items } = await (await pdf.getPage(number)).getTextContent();
    const text = items.map((item) => ('str' in item ? item.str + (item.hasEOL ? '\n' : '') : '')).join('');
    if (text.trim()) content += `## Page ${number}\n\n${text.trim()}\n\n`;
  }
  const { info } = await pdf.getMetadata();
  return { title: 'Title' in info ? String(info.Title) : '', content: content.trim() };
}
