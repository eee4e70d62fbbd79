import type { Browser, BrowserContext, Page } from 'playwright-core';
import { PosternError } from '../../lib/errors.js';
import { oneLine } from '../../lib/text.js';
import { openFilter } from '../../net/guard/filter.js';
import { guardedNet } from '../outside/guard.js';
import type { OutsideKit } from '../outside/kit.js';

export type Message = { type: string; text: string };

/** One conversation's cookies, pages and way out. */
export interface Session {
  /** The newest that is open, so that a link that opens a tab is followed. */
  page(): Page;
  /** The console, uncaught errors and dialogs. */
  readonly messages: Message[];
  /** Requests that the filter refused or could not make, since they were last taken. */
  readonly failures: { host: string; error: PosternError }[];
  /** The host of the page that was last asked for. */
  destination(): string | undefined;
  close(): Promise<void>;
}

const MAX_PAGES = 8;
const MAX_KEPT = 100;

export async function openSession(browser: Browser, kit: OutsideKit): Promise<Session> {
  const messages: Session['messages'] = [];
  const failures: Session['failures'] = [];
  const net = guardedNet(kit, () => kit.config().settings.browser.allowPrivate);
  const filter = await openFilter(net, ({ hostname: host }, error) => keep(failures, { host, error }));
  let context: BrowserContext | undefined;
  const close = async (): Promise<void> => {
    filter.close();
    net.close();
    await context?.close().catch(() => {});
  };
  try {
    // Without this bypass rule, Chromium would reach loopback directly.
    context = await browser.newContext({ proxy: { ...filter.proxy, bypass: '<-loopback>' }, acceptDownloads: false });
    const destination = watch(context, (type, text) =>
      keep(messages, { type, text: oneLine(kit.redactor.redact(text.slice(0, 10_000)), 1000) }),
    );
    await context.newPage();
    const page = (): Page => {
      const newest = context?.pages().at(-1);
      if (!newest) throw new PosternError('browser_gone', 'The page has closed. Open one with browser_navigate.');
      return newest;
    };
    return { page, messages, failures, destination, close };
  } catch (error) {
    await close();
    throw error;
  }
}

function watch(context: BrowserContext, note: (type: string, text: string) => void): Session['destination'] {
  let destination: string | undefined;
  context.on('console', (message) => note(message.type(), message.text()));
  context.on('weberror', (failure) => note('exception', failure.error().message));
  context.on('request', (request) => {
    if (request.isNavigationRequest() && URL.canParse(request.url())) destination = new URL(request.url()).hostname;
  });
  context.on('dialog', (dialog) => {
    // Nobody has said yes to a page's question, but a page must not keep the browser from leaving it.
    note('dialog', `Dismissed ${dialog.type()}: ${dialog.message()}`);
    (dialog.type() === 'beforeunload' ? dialog.accept() : dialog.dismiss()).catch(() => {});
  });
  context.on('page', () => {
    for (const old of context.pages().slice(0, -MAX_PAGES)) old.close().catch(() => {});
  });
  return () => destination;
}

function keep<T>(list: T[], item: T): void {
  if (list.push(item) > MAX_KEPT) list.shift();
}
