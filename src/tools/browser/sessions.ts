// Starts Chromium, and keeps a session in it for each conversation.
import { createRequire } from 'node:module';
import type { Browser, BrowserContext, Page } from 'playwright-core';
import { errorMessage, PosternError } from '../../lib/errors.js';
import { importFile } from '../../lib/import-file.js';
import { createQueue, type InTurn } from '../../lib/queue.js';
import { oneLine } from '../../lib/text.js';
import { openFilter } from '../../net/guard/filter.js';
import { serverEnvironment } from '../../sandbox/env.js';
import { CHILD_MARKER } from '../../types/executor.js';
import type { ToolServices } from '../context.js';
import { guardedNet } from '../outside/guard.js';
import { browserNeeds, findChromium } from './chromium.js';

type Entry = {
  readonly session: Promise<Session>;
  readonly inTurn: InTurn;
  waiting: number;
  cancelIdle(): void;
};

const MAX_SESSIONS = 16;

export function openSessions(services: ToolServices): Sessions {
  return new Sessions(services);
}

/** One Chromium, which runs while any conversation has a session in it. */
class Sessions {
  readonly #services: ToolServices;
  readonly #entries = new Map<string, Entry>();
  #browser: Promise<Browser> | undefined;
  #closing: Promise<unknown> = Promise.resolve();

  constructor(services: ToolServices) {
    this.#services = services;
  }

  has(key: string): boolean {
    return this.#entries.has(key);
  }

  /** Runs `work` after the conversation's earlier commands, opening its session if need be. */
  use<T>(key: string, work: (session: Session) => Promise<T>): Promise<T> {
    const entry = this.#entries.get(key) ?? this.#add(key);
    entry.cancelIdle();
    entry.waiting++;
    const done = entry.inTurn(async () => work(await entry.session));
    return done.finally(() => {
      if (--entry.waiting > 0 || this.#entries.get(key) !== entry) return;
      entry.cancelIdle = this.#services.clock.after(this.#services.config().settings.browser.idleMs, () =>
        this.end(key),
      );
    });
  }

  end(key: string): void {
    const entry = this.#entries.get(key);
    if (!entry) return;
    entry.cancelIdle();
    this.#entries.delete(key);
    const unused = this.#entries.size === 0 ? this.#browser : undefined;
    if (unused) this.#browser = undefined;
    const closed = [entry.session, unused].map(async (opened) => (await opened)?.close());
    this.#closing = Promise.allSettled([this.#closing, ...closed]).then(() => {});
  }

  async close(): Promise<void> {
    this.#endAll();
    await this.#closing;
  }

  #endAll(): void {
    for (const key of [...this.#entries.keys()]) this.end(key);
  }

  #add(key: string): Entry {
    if (this.#entries.size >= MAX_SESSIONS) {
      throw new PosternError('browser_busy', `${MAX_SESSIONS} conversations are using the browser. Try again later.`);
    }
    this.#browser ??= this.#launch();
    const session = this.#browser.then((browser) => openSession(browser, this.#services));
    const entry: Entry = { session, inTurn: createQueue(), waiting: 0, cancelIdle() {} };
    this.#entries.set(key, entry);
    session.catch(() => this.#entries.get(key) === entry && this.end(key));
    return entry;
  }

  #launch(): Promise<Browser> {
    const launched: Promise<Browser> = launchChromium(this.#services).then((browser) =>
      browser.on('disconnected', () => this.#browser === launched && this.#endAll()),
    );
    return launched;
  }
}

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

async function openSession(browser: Browser, services: ToolServices): Promise<Session> {
  const messages: Session['messages'] = [];
  const failures: Session['failures'] = [];
  const net = guardedNet(services, () => services.config().settings.browser.allowPrivate);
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
      keep(messages, { type, text: oneLine(services.redactor.redact(text.slice(0, 10_000)), 1000) }),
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

/**
 * Pages go out through their conversation's filter. These close the other ways out: the browser's own requests, which
 * get a proxy whose name cannot be found, its own look-ups, and UDP.
 */
const FLAGS = [
  '--proxy-server=http://nowhere.invalid',
  '--proxy-bypass-list=<-loopback>',
  '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
  '--force-webrtc-ip-handling-policy=disable_non_proxied_udp',
  '--webrtc-ip-handling-policy=disable_non_proxied_udp',
  '--disable-quic',
  '--disable-gpu',
  '--disable-auto-reload',
];
const DISPLAY_VARIABLES = ['DISPLAY', 'WAYLAND_DISPLAY', 'XAUTHORITY', 'XDG_RUNTIME_DIR'];

/** With an empty profile, and driven over a pipe: no port is open, and Chromium exits when postern's end closes. */
async function launchChromium(services: ToolServices): Promise<Browser> {
  const config = services.config();
  const { headed, sandbox, commandMs } = config.settings.browser;
  const executablePath = findChromium(config, services.home);
  if (!executablePath) throw new PosternError('not_set_up', browserNeeds(config));
  const entry = createRequire(import.meta.url).resolve('playwright-core');
  const { chromium } = (await importFile<{ default: typeof import('playwright-core') }>(entry)).default;
  const display = Object.entries(config.env).filter(([name]) => headed && DISPLAY_VARIABLES.includes(name));
  try {
    return await chromium.launch({
      executablePath,
      args: FLAGS,
      env: { ...serverEnvironment(config.env), ...Object.fromEntries(display), [CHILD_MARKER]: '1' },
      headless: !headed,
      chromiumSandbox: sandbox && process.getuid?.() !== 0,
      timeout: Math.max(commandMs, 30_000),
      handleSIGINT: false,
      handleSIGTERM: false,
      handleSIGHUP: false,
    });
  } catch (cause) {
    const detail = errorMessage(cause);
    const message = /sandboxing failed|no usable sandbox|move to new namespace/i.test(detail)
      ? "Chromium's sandbox cannot run here. Allow user namespaces, or set browser.sandbox: false."
      : `${executablePath} did not start (${oneLine(detail, 200)}). Check browser.path and browser.headed.`;
    throw new PosternError('browser_failed', message, { cause });
  }
}
