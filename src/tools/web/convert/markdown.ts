import Turndown from 'turndown';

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

export function toMarkdown(html: string): string {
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
