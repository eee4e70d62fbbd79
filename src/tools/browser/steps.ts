import type { Frame, Locator, Page } from 'playwright-core';
import { sleep } from '../../lib/clock.js';
import { within } from '../../lib/deadline.js';
import { PosternError } from '../../lib/errors.js';
import { type JsonObject, parseJson } from '../../lib/json.js';
import { clip, oneLine } from '../../lib/text.js';
import { badArguments, optionalText, requiredText } from '../arguments.js';
import type { Session } from './sessions.js';
import { snapshot } from './snapshot.js';

type Command = (session: Session, args: JsonObject) => Promise<JsonObject>;

/** How long a script is given to answer an action, as by opening a tab. */
const REACTION_MS = 150;
/** A page that is still loading its images after this long is shown as it is. */
const LOAD_MS = 3000;
const MAX_VALUE_CHARS = 100_000;
const LIST_IMAGES = `JSON.stringify([...document.images]
  .map((image) => ({ src: image.currentSrc || image.src, alt: image.alt, width: image.naturalWidth, height: image.naturalHeight }))
  .filter(({ src }) => /^https?:/.test(src))
  .slice(0, 200))`;

export const COMMANDS: Readonly<Record<string, Command>> = {
  browser_snapshot: (session, { full }) => view(session.page(), full === true),
  browser_click: (session, args) => act(session, async (page) => (await element(page, args)).click()),
  browser_press: (session, args) => act(session, (page) => page.keyboard.press(requiredText(args, 'key'))),
  browser_back: (session) =>
    act(session, async (page) => {
      const from = page.url();
      await page.goBack({ waitUntil: 'commit' });
      // A new tab has no history, and the way back is the tab that opened it.
      if (page.url() === from && (await page.opener())) await page.close();
    }),
  browser_scroll: (session, { direction }) =>
    act(session, async (page) => {
      const { width = 0, height = 0 } = page.viewportSize() ?? {};
      await page.mouse.move(width / 2, height / 2);
      await page.mouse.wheel(0, height * (direction === 'up' ? -0.8 : 0.8));
    }),
  async browser_type(session, args) {
    const [field, text] = [await element(session.page(), args), requiredText(args, 'text')];
    const options = await field.evaluate(optionLabels);
    if (options.length === 0) await field.fill(text);
    else await field.selectOption({ index: optionAt(options, text) });
    return {};
  },
  browser_get_images: async (session) => ({ images: parseJson(String(await session.page().evaluate(LIST_IMAGES))) }),
  async browser_console(session, args) {
    const expression = optionalText(args, 'expression');
    if (!expression) return { messages: args.clear === true ? session.messages.splice(0) : [...session.messages] };
    const value = JSON.stringify(await session.page().evaluate(expression), bigintsAsText) ?? 'null';
    return { result: value.length > MAX_VALUE_CHARS ? clip(value, MAX_VALUE_CHARS) : parseJson(value) };
  },
};

export async function navigate(session: Session, url: URL): Promise<JsonObject> {
  let status: number | undefined;
  const seen = await act(session, async (page) => {
    status = (await page.goto(url.href, { waitUntil: 'domcontentloaded' }))?.status();
  });
  return { status, ...seen };
}

/** Does something that may change the page, and shows what came of it. */
async function act(session: Session, action: (page: Page) => Promise<unknown>): Promise<JsonObject> {
  const earlier = new Set(session.failures);
  // Chromium sees only a closed connection. The filter knows why.
  const whyNot = (): PosternError | undefined =>
    session.failures.splice(0).findLast((one) => !earlier.has(one) && one.host === session.destination())?.error;
  const page = session.page();
  let onCommit = (_frame: Frame): void => {};
  const committed = new Promise<void>((resolve) => {
    onCommit = (frame): void => {
      if (frame === page.mainFrame()) resolve();
    };
  });
  page.on('framenavigated', onCommit);
  try {
    await action(page);
  } catch (error) {
    if (!String(error).includes('net::ERR_')) throw error;
    // Otherwise the error page arrives during the next command, and interrupts it.
    await within(committed, LOAD_MS);
    throw whyNot() ?? error;
  } finally {
    page.off('framenavigated', onCommit);
  }
  await sleep(REACTION_MS);
  await Promise.allSettled([session.page().waitForLoadState('load', { timeout: LOAD_MS })]);
  if (session.page().url().startsWith('chrome-error:')) {
    throw whyNot() ?? new PosternError('browser_failed', 'The page could not be loaded. Go back, or open another.');
  }
  return view(session.page(), false);
}

async function view(page: Page, full: boolean): Promise<JsonObject> {
  const tree = await snapshot(page, full);
  return { url: oneLine(page.url(), 2000), title: oneLine(await page.title(), 300), snapshot: tree };
}

async function element(page: Page, args: JsonObject): Promise<Locator> {
  const given = requiredText(args, 'ref');
  const ref = /^\[?(?:@|ref=)*((?:f\d+)?e\d+)\]?$/.exec(given.trim())?.[1];
  const found = ref === undefined ? undefined : page.locator(`aria-ref=${ref}`);
  if (found && (await found.count().catch(() => 0)) > 0) return found;
  throw badArguments(`The page has no element ${oneLine(given, 40)}. Take a browser_snapshot and use its refs.`);
}

/** Runs in the page. */
function optionLabels({ options }: { options?: ArrayLike<{ label: string }> }): string[] {
  return Array.from(options ?? [], ({ label }) => label);
}

function optionAt(labels: readonly string[], wanted: string): number {
  const index = labels.findIndex((label) => label.trim().toLowerCase() === wanted.trim().toLowerCase());
  if (index < 0) throw badArguments(`There is no such option. There are: ${oneLine(labels.join(', '), 1000)}`);
  return index;
}

function bigintsAsText(_key: string, value: unknown): unknown {
  return typeof value === 'bigint' ? String(value) : value;
}
