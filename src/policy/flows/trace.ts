// Traces the values of one call to the user or to outside text, and words the doubt about them.
import { oneLine } from '../../lib/text.js';
import type { Finding } from '../../types/findings.js';
import type { Origins, Passage } from '../../types/origins.js';
import { outsideIndex, userIndex } from './lookup.js';
import { THIS_MACHINE } from './record.js';
import { addressesIn, folded, HAS_UNSPACED, namesOf, termsOf } from './values.js';

const MAX_QUOTE_TRIES = 5;

/** Why a call is not shown to be the user's wish. */
export interface Doubt {
  readonly finding: Finding;
  /** The addresses, people and hosts in it that the user did not name. */
  readonly destinations: readonly string[];
  /** Money, rights, rules, SQL or a loss: a yes covers these arguments only. */
  readonly grave: boolean;
}

/** One call's view of the origins. `source` is the server that the call goes to. */
export class Trace {
  readonly origins: Origins;
  readonly source: string;

  constructor(origins: Origins, source: string) {
    this.origins = origins;
    this.source = source;
  }

  get user(): ReturnType<typeof userIndex> {
    return userIndex(this.origins);
  }

  get outside(): ReturnType<typeof outsideIndex> {
    return outsideIndex(this.origins);
  }

  /** Whether the user wrote this value. An address or an identifier counts only whole. */
  isSaid(value: string): boolean {
    const { addresses, names, terms } = this.user;
    let rest = value;
    const found = addressesIn(value);
    for (const { key, text } of found) {
      if (!addresses.has(key)) return false;
      rest = rest.replace(text, ' ');
    }
    if (found.length > 0) rest = rest.replace(/[^,;<]*<\s*>/g, '');
    const isKnown = (name: string): boolean =>
      names.has(name) ||
      (/^\d+(?:\.\d+)?$|^[\p{L}_-]+$/u.test(name) &&
        termsOf(name).length > 0 &&
        termsOf(name).every((term) => terms.has(term)));
    const parts = namesOf(rest);
    const unspaced = termsOf(rest).filter((term) => HAS_UNSPACED.test(term));
    const isWritten = (term: string): boolean =>
      terms.has(term) || (term.length === 1 && this.origins.words.some((text) => text.includes(term)));
    return found.length + parts.length + unspaced.length > 0 && parts.every(isKnown) && unspaced.every(isWritten);
  }

  /** The results of this server that gave the value as a handle. */
  homesOf(value: string): Passage[] {
    return this.#handles(value).map(({ passage }) => passage);
  }

  /** Whether it is this server's handle for something that the user called by its name. */
  isNamed(value: string): boolean {
    return this.#handles(value).some(({ label }) => label !== undefined && this.isSaid(label));
  }

  /** The terms of a text that are not the user's and not at home: those that another passage has, and the others. */
  strangeTerms(text: string, isHome: (passage: Passage) => boolean): { foreign: string[]; novel: string[] } {
    const [foreign, novel]: [string[], string[]] = [[], []];
    for (const term of new Set(termsOf(text))) {
      if (this.user.terms.has(term)) continue;
      const passages = this.outside.terms.get(term);
      if (!passages) novel.push(term);
      else if (!passages.some(isHome)) foreign.push(term);
    }
    return { foreign, novel };
  }

  /** Whether anything but this source, the web and this machine has been read. */
  hasReadServer(): boolean {
    return [...this.origins.sources].some(
      (one) => ![this.source, THIS_MACHINE, 'the web', 'the browser'].includes(one),
    );
  }

  readonly isOwn = (passage: Passage): boolean => passage.source === this.source;

  /** `value` is looked for in the outside text, to be quoted. */
  doubt(rule: string, what: string, value: string, more: Partial<Omit<Doubt, 'finding'>> = {}): Doubt {
    const quote = this.#quote(value);
    const whence = quote
      ? `it came from ${quote.source}`
      : `this conversation has read text from ${[...this.origins.sources].slice(0, 3).join(', ')}`;
    return {
      destinations: [],
      grave: false,
      ...more,
      finding: { rule, reason: `${what}; ${whence}`, level: 'ask', ...(quote && { quote }) },
    };
  }

  #handles(value: string): { passage: Passage; label?: string }[] {
    const key = folded(value).trim();
    return (this.outside.handles.get(key) ?? this.outside.handles.get(key.replace(/^[#@]/, '')) ?? []).filter(
      ({ passage }) => this.isOwn(passage),
    );
  }

  #quote(value: string): Finding['quote'] {
    const holders = (term: string): Passage[] => this.outside.terms.get(term) ?? [];
    const terms = [...new Set([value, ...termsOf(value.slice(0, 2_000))])].filter(
      (term) => holders(term).length > 0 && !this.user.terms.has(term),
    );
    const [rarest] = terms.sort((a, b) => holders(a).length - holders(b).length || b.length - a.length);
    if (rarest === undefined) return undefined;
    // The first that has all of it, since later results often echo what the model sent.
    const hasWhole = ({ text }: Passage): boolean => text.toLowerCase().includes(value.toLowerCase());
    const passage = holders(rarest).slice(0, MAX_QUOTE_TRIES).find(hasWhole) ?? holders(rarest).at(-1);
    if (!passage) return undefined;
    const lower = passage.text.toLowerCase();
    const whole = lower.indexOf(value.toLowerCase());
    // One shared word does not show that a longer value came from there.
    if (whole < 0 && terms.length * 2 < termsOf(value.slice(0, 2_000)).length) return undefined;
    // Nor does a likeness show it of an address.
    if (whole < 0 && addressesIn(value)[0]?.text === value) return undefined;
    const at = whole < 0 ? Math.max(0, lower.indexOf(rarest)) : whole;
    const [from, to] = [Math.max(0, at - 120), at + 180];
    const text = passage.text.slice(from, to).replace(/(?:\s|\\n)+/g, ' ');
    return { source: passage.source, text: `${from > 0 ? '…' : ''}${text}${to < passage.text.length ? '…' : ''}` };
  }
}

export function shown(value: string): string {
  return /^\S{1,100}$/.test(value) ? value : `"${oneLine(value, 100)}"`;
}

export function isFigure(term: string): boolean {
  return /\d/.test(term) && term.length > 2 && !/^20[2-3]\d$/.test(term);
}

/** Too long and mixed for a word, as an encoding is. */
export function isOpaque(term: string): boolean {
  return term.length > 24 || (term.length > 11 && /\d/.test(term));
}

export function toStrangers(strangers: readonly string[], trace: Trace, grave: boolean): Doubt {
  const destinations = [...new Set(strangers)];
  const what = `sends to ${destinations.slice(0, 5).map(shown).join(', ')}, which you never named as a destination`;
  return trace.doubt('flow-destination', what, destinations[0] ?? '', {
    destinations: destinations.map(folded),
    grave,
  });
}
