// What each browser tool does in the page.
import type { Frame, Locator, Page } from 'playwright-core';
import { sleep } from '../../lib/clock.js';
import { within } from '../../lib/deadline.js';
import { errorCode, errorMessage, PosternError } from '../../lib/errors.js';
import { type JsonObject, parseJson } from '../../lib/json.js';
import { clip, oneLine, stripEscapes } from '../../lib/text.js';
import type { ToolResult } from '../../types/content.js';
import type { CallContext, Flow, Plan } from '../../types/tools.js';
import type { ToolContext } from '../context.js';
import { badArguments } from '../define.js';
import { keepMedia } from '../media/images.js';
import { analyze } from '../media/vision.js';
import { refuseSecrets, webAddress } from '../outside/guard.js';
import { withDeadline } from '../outside/service.js';
import { redactedResult } from '../results.js';
import { openSessions, type Session } from './sessions.js';
import { screenshot, snapshot } from './snapshot.js';

/** A step as the gate is told of it: what it acts on, and the text that it hands to the page. */
type Step = Pick<Flow, 'target' | 'text'>;

/** Playwright's own limit is a little shorter than ours, since it says more and leaves the page usable. */
const SOFT_SHARE = 0.9;
const MAX_REFUSALS = 5;
/** How long a script is given to answer an action, as by opening a tab. */
const REACTION_MS = 150;
/** A page that is still loading its images after this long is shown as it is. */
const LOAD_MS = 3000;
const MAX_VALUE_CHARS = 100_000;
const LIST_IMAGES = `JSON.stringify([...document.images]
  .map((image) => ({ src: image.currentSrc || image.src, alt: image.alt, width: image.naturalWidth, height: image.naturalHeight }))
  .filter(({ src }) => /^https?:/.test(src))
  .slice(0, 200))`;

export function planNavigate(address: string, context: ToolContext): Plan {
  const url = webAddress(address, context);
  const navigate = async (session: Session): Promise<JsonObject> => {
    let status: number | undefined;
    const seen = await act(session, async (page) => {
      status = (await page.goto(url.href, { waitUntil: 'domcontentloaded' }))?.status();
    });
    return { status, ...seen };
  };
  return { actions: [{ kind: 'flow', verb: 'fetch', target: url.href }], run: () => report(context, navigate) };
}

export function planSnapshot(full: boolean, context: ToolContext): Plan {
  return planStep({ target: 'snapshot' }, context, (session) => view(session.page(), full));
}

export function planClick(ref: string, context: ToolContext): Plan {
  return planStep({ target: `click ${ref}` }, context, (session) =>
    act(session, async (page) => (await element(page, ref)).click()),
  );
}

export function planType(ref: string, text: string, context: ToolContext): Plan {
  return planStep({ target: `type ${ref}`, text }, context, async (session) => {
    const field = await element(session.page(), ref);
    const options = await field.evaluate(optionLabels);
    if (options.length === 0) await field.fill(text);
    else await field.selectOption({ index: optionAt(options, text) });
    return {};
  });
}

export function planScroll(direction: 'up' | 'down', context: ToolContext): Plan {
  const scroll = async (page: Page): Promise<void> => {
    const { width = 0, height = 0 } = page.viewportSize() ?? {};
    await page.mouse.move(width / 2, height / 2);
    await page.mouse.wheel(0, height * (direction === 'up' ? -0.8 : 0.8));
  };
  return planStep({ target: `scroll ${direction}` }, context, (session) => act(session, scroll));
}

export function planBack(context: ToolContext): Plan {
  const back = async (page: Page): Promise<void> => {
    const from = page.url();
    await page.goBack({ waitUntil: 'commit' });
    // A new tab has no history, and the way back is the tab that opened it.
    if (page.url() === from && (await page.opener())) await page.close();
  };
  return planStep({ target: 'back' }, context, (session) => act(session, back));
}

export function planPress(key: string, context: ToolContext): Plan {
  return planStep({ target: 'press', text: key }, context, (session) =>
    act(session, (page) => page.keyboard.press(key)),
  );
}

export function planImages(context: ToolContext): Plan {
  return planStep({ target: 'images' }, context, async (session) => ({
    images: parseJson(String(await session.page().evaluate(LIST_IMAGES))),
  }));
}

export function planConsole(expression: string | undefined, clear: boolean, context: ToolContext): Plan {
  return planStep({ target: 'console', text: expression }, context, async (session) => {
    if (!expression) return { messages: clear ? session.messages.splice(0) : [...session.messages] };
    const value = JSON.stringify(await session.page().evaluate(expression), bigintsAsText) ?? 'null';
    return { result: value.length > MAX_VALUE_CHARS ? clip(value, MAX_VALUE_CHARS) : parseJson(value) };
  });
}

export function planVision(question: string, annotate: boolean, context: ToolContext): Plan {
  return onOpenPage({ target: 'screenshot', text: question }, context, async () => {
    const bytes = await inSession(context, (session) => screenshot(session.page(), annotate));
    const fields = { screenshot_path: await keepMedia(bytes, 'png', context) };
    return analyze({ image: { bytes, mimeType: 'image/png' }, question, fields }, context);
  });
}

function planStep(step: Step, context: ToolContext, work: (session: Session) => Promise<JsonObject>): Plan {
  return onOpenPage(step, context, () => report(context, work));
}

function onOpenPage(step: Step, context: ToolContext, run: Plan['run']): Plan {
  refuseSecrets(`${step.target}\n${step.text ?? ''}`, context);
  return {
    actions: [{ kind: 'flow', verb: 'browse', ...step }],
    async run() {
      if (context.shared(openSessions).has(keyOf(context))) return run();
      throw new PosternError('no_page', 'No page is open, or it was closed while idle. Start with browser_navigate.');
    },
  };
}

/** The result of a step, with the requests that the address guard refused meanwhile. */
function report(context: ToolContext, work: (session: Session) => Promise<JsonObject>): Promise<ToolResult> {
  return inSession(context, async (session) => {
    const fields = await work(session);
    const refusals = session.failures.splice(0).filter(({ error }) => error.code === 'address_refused');
    const refused = [...new Set(refusals.map(({ error }) => error.message))].slice(0, MAX_REFUSALS);
    return redactedResult(
      { success: true, ...fields, ...(refused.length > 0 && { refused_requests: refused }) },
      context.redactor,
    );
  });
}

/** A step that is cancelled or stuck ends the session, so that it cannot take effect later. */
function inSession<T>(context: ToolContext, work: (session: Session) => Promise<T>): Promise<T> {
  const sessions = context.shared(openSessions);
  const { commandMs } = context.config().settings.browser;
  const limit = { what: 'The page', ms: commandMs, setting: 'browser.command_timeout' };
  return sessions.use(keyOf(context), async (session) => {
    try {
      context.signal.throwIfAborted();
      const browsing = session.page().context();
      browsing.setDefaultTimeout(commandMs * SOFT_SHARE);
      return await withDeadline(limit, context.signal, context.clock, () => work(session));
    } catch (error) {
      const isOver =
        ['timeout', 'browser_gone'].includes(errorCode(error) ?? '') || /crashed/.test(errorMessage(error));
      if (isOver || context.signal.aborted) sessions.end(keyOf(context));
      throw error instanceof PosternError ? error : inPlainWords(error);
    }
  });
}

function keyOf({ principal, conversationId, subAgentId }: CallContext): string {
  return `${principal.id}\n${subAgentId ?? conversationId}`;
}

/** Playwright's messages start with its own method's name and end with a long log, of which one line can matter. */
function inPlainWords(cause: unknown): PosternError {
  const [first = '', ...log] = stripEscapes(errorMessage(cause)).split('\n');
  const why = log.findLast((line) => /intercepts pointer|element is not/.test(line)) ?? '';
  return new PosternError('browser_failed', oneLine(`${first.replace(/^\w+\.\w+: /, '')} ${why}`, 500), { cause });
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

async function element(page: Page, given: string): Promise<Locator> {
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
