import { launchKey, serverIdentity } from '../config/identity.js';
import type { ServerSettings } from '../config/settings.js';
import { createQueue } from '../lib/queue.js';
import { type LastKnown, ServerCache } from './cache.js';
import type { Offer } from './connection/types.js';
import { listDifference } from './notices.js';
import type { McpOptions } from './options.js';
import { serverCacheFolder } from './paths.js';
import type { Survey } from './survey.js';
import { type Entry, listTools } from './tools/listing.js';
import type { Claim } from './tools/names.js';
import { INSTRUCTIONS, type PinShelf, type Pins, pinsOf, pinUnseen, readPins } from './tools/pins.js';
import { needsReview, standingOf } from './tools/standing.js';
import type { Standing } from './types.js';

/** A survey, with what the settings, the pins and the scans make of it. */
export interface View {
  readonly survey: Survey;
  readonly entries: readonly Entry[];
  readonly byName: ReadonlyMap<string, Entry>;
  readonly instructions: Standing;
}

export interface KnowledgeOptions extends Pick<McpOptions, 'home' | 'store' | 'redactor' | 'log'> {
  settings(): ServerSettings;
  security: McpOptions['security'];
  expandScope: McpOptions['expandScope'];
  name(claims: readonly Claim[]): string[];
}

/** What is known of one server: from the cache at first, then from each live offer, and always against its pins. */
export class Knowledge {
  readonly #options: KnowledgeOptions;
  readonly #shelf: PinShelf;
  readonly #cache: ServerCache;
  #last: LastKnown = { status: 'idle' };
  #pins: Pins = new Map();
  #view: View | undefined;
  #offer: Offer | undefined;
  readonly #inTurn = createQueue();

  constructor(options: KnowledgeOptions) {
    const { name, endpoint } = options.settings();
    const scope = options.expandScope();
    this.#options = options;
    this.#shelf = { store: options.store.pins, server: name, identity: serverIdentity(endpoint, scope) };
    this.#cache = new ServerCache(serverCacheFolder(options.home, name), launchKey(endpoint, scope), options.log);
  }

  get last(): LastKnown {
    return this.#last;
  }

  /** Whether the server itself has answered in this process. */
  get live(): boolean {
    return this.#offer !== undefined;
  }

  get hubs(): readonly string[] {
    return this.#offer?.hubs ?? [];
  }

  get view(): View | undefined {
    if (this.#last.survey) this.#view ??= this.#judge(this.#last.survey);
    return this.#view;
  }

  async load(): Promise<void> {
    this.#last = (await this.#cache.read()) ?? this.#last;
    if (this.#last.survey) await this.reconsider();
  }

  /** Judges the same offer afresh: the settings may have changed, or the owner reviewed it in another process. */
  reconsider(): Promise<void> {
    return this.#inTurn(async () => {
      this.#pins = await readPins(this.#shelf);
      this.#view = undefined;
    });
  }

  /** Gives the view of this very offer. */
  learn(offer: Offer): Promise<View> {
    return this.#inTurn(async () => {
      if (offer === this.#offer && this.view) return this.view;
      const { redactor, log, settings } = this.#options;
      const before = this.#last.survey;
      const { surveyOffer } = await import('./survey.js');
      const survey = surveyOffer(offer, redactor, this.live ? before : undefined);
      this.#pins = await pinUnseen(this.#shelf, survey, settings().pin);
      this.#offer = offer;
      this.#view = this.#judge(survey);
      this.#remember({ status: 'ready', remembered: offer.remembered, survey });
      const difference = before && listDifference(before, survey);
      if (difference) log('info', `${settings().name}: ${difference}`);
      return this.#view;
    });
  }

  noteStatus(status: LastKnown['status'], reason?: string): void {
    if (status !== this.#last.status || reason !== this.#last.reason) this.#remember({ ...this.#last, status, reason });
  }

  /** Marks as reviewed only what that view put before the owner. */
  async accept({ survey, entries, instructions }: View): Promise<void> {
    const { store, server, identity } = this.#shelf;
    const shown = new Set(entries.filter(({ standing }) => needsReview(standing)).map(({ tool }) => tool));
    if (needsReview(instructions)) shown.add(INSTRUCTIONS);
    const accepted = pinsOf(survey, true).filter((pin) => shown.has(pin.tool));
    await store.accept(server, identity, accepted);
    await this.reconsider();
  }

  async saved(): Promise<void> {
    await this.#inTurn.idle();
    await this.#cache.saved();
  }

  #remember(last: LastKnown): void {
    this.#last = last;
    this.#cache.save(last);
  }

  #judge(survey: Survey): View {
    const settings = this.#options.settings();
    const rules = { pins: this.#pins, pin: settings.pin, scan: this.#options.security().descriptionScan };
    const entries = listTools({ settings, identity: this.#shelf.identity, survey, rules, name: this.#options.name });
    const byName = new Map(entries.map((entry) => [entry.name, entry]));
    return { survey, entries, byName, instructions: standingOf(INSTRUCTIONS, survey.instructions, rules) };
  }
}
