import { Readability } from '@mozilla/readability';
import { parseHTML } from 'linkedom';
import Turndown from 'turndown';
import type { Page } from './index.js';

const MAX_HTML_CHARS = 5_000_000;
/** Where the article is less of the page than this, the page is a list or an index, and all of it counts. */
const LEAST_SHARE = 0.25;
const NEVER_SHOWN = 'script, style, noscript, template, svg, iframe, [hidden], [aria-hidden="true"]';
const AROUND = 'nav, [role="navigation"], body > footer, [role="contentinfo"]';

export function readHtml(html: string, url: string): Page {
  // The parser adds no body where a page leaves the tag out, or puts content outside it.
  const inner = html.slice(0, MAX_HTML_CHARS).replace(/<\/?(?:html|head|body)(?:\s[^<>]*)?>|<!doctype[^<>]*>/gi, '');
  const { document } = parseHTML(`<html><head></head><body>${inner}</body></html>`);
  const all = (selector: string): Element[] => [...document.querySelectorAll(selector)];
  for (const element of all('*')) lowerAttributes(element);
  for (const element of all(NEVER_SHOWN)) element.remove();
  const title = all('title')[0]?.textContent?.trim() ?? '';
  const base = absolute(all('base[href]')[0]?.getAttribute('href') ?? '', url) ?? url;
  for (const element of [...all('title'), ...all('[style]').filter(isHidden)]) element.remove();
  for (const name of ['href', 'src']) {
    for (const element of all(`[${name}]`))
      element.setAttribute(name, absolute(element.getAttribute(name), base) ?? '');
  }
  const withMenus: string = document.body.innerHTML;
  for (const element of all(AROUND)) element.remove();
  const whole = { html: String(document.body.innerHTML), size: sizeOf(document.body.textContent) };

  const article = new Readability(document, { keepClasses: true }).parse();
  const isArticle = sizeOf(article?.textContent) >= whole.size * LEAST_SHARE;
  return { title, content: toMarkdown((isArticle && article?.content) || whole.html) || toMarkdown(withMenus) };
}

/** The parser keeps their letter case, which means nothing in HTML. */
function lowerAttributes(element: Element): void {
  for (const name of element.getAttributeNames().filter((written) => /[A-Z]/.test(written))) {
    const value = element.getAttribute(name) ?? '';
    element.removeAttribute(name);
    element.setAttribute(name.toLowerCase(), value);
  }
}

function isHidden(element: Element): boolean {
  return /display\s*:\s*none|visibility\s*:\s*hidden/i.test(element.getAttribute('style') ?? '');
}

/** Undefined for `data:` and `javascript:`, which would only fill the result. */
function absolute(reference: string | null, base: string): string | undefined {
  const href = URL.canParse(reference ?? '', base) ? new URL(reference ?? '', base).href : '';
  return /^(?:https?|mailto):/.test(href) ? href : undefined;
}

function sizeOf(text: string | null | undefined): number {
  return text?.replace(/\s+/g, '').length ?? 0;
}

/** The little of the DOM that is used here. */
export interface Element {
  readonly textContent: string | null;
  readonly innerHTML: string;
  readonly children: ArrayLike<Element>;
  getAttribute(name: string): string | null;
  getAttributeNames(): string[];
  removeAttribute(name: string): void;
  setAttribute(name: string, value: string): void;
  querySelectorAll(selector: string): ArrayLike<Element>;
  remove(): void;
}

function toMarkdown(html: string): string {
  const turndown = new Turndown({ headingStyle: 'atx', bulletListMarker: '-' });
  // A model reads this, and would copy the backslashes into names such as max_tokens.
  turndown.escape = (text): string => text;
  turndown.addRule('code', { filter: 'pre', replacement: (_, node: Element) => fenced(node) });
  turndown.addRule('table', {
    filter: 'table',
    replacement: (content, node: Element) => `\n\n${isData(node) ? grid(node, turndown) : content}\n\n`,
  });
  return turndown.turndown(html).trim();
}

function fenced(block: Element): string {
  const code = block.textContent?.trimEnd() ?? '';
  const language = /lang(?:uage)?-([\w+#-]+)/.exec(block.getAttribute('class') + block.innerHTML.slice(0, 200))?.[1];
  const fence = '`'.repeat((code.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length + 1), 3));
  return `\n\n${fence}${language ?? ''}\n${code}\n${fence}\n\n`;
}

/** Older pages use tables for their layout. */
function isData(table: Element): boolean {
  return table.querySelectorAll('tr').length > 1 && table.querySelectorAll('table, pre, h1, h2, h3').length === 0;
}

function grid(table: Element, turndown: Turndown): string {
  const cell = ({ innerHTML }: Element): string =>
    turndown.turndown(innerHTML).replace(/\s+/g, ' ').replaceAll('|', '\\|');
  const [head = [], ...rows] = Array.from(table.querySelectorAll('tr'), (row) => Array.from(row.children, cell));
  const caption = Array.from(table.querySelectorAll('caption'), (element) => `${cell(element)}\n`);
  return [...caption, ...[head, head.map(() => '---'), ...rows].map((row) => `| ${row.join(' | ')} |`)].join('\n');
}
