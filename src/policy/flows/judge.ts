// Judges a call by where its values came from. Once outside text has been read, asking is the base.
import type { JsonObject } from '../../lib/json.js';
import { oneLine } from '../../lib/text.js';
import type { Finding } from '../../types/findings.js';
import type { Origins, Passage } from '../../types/origins.js';
import type { Flow, ToolHints } from '../../types/tools.js';
import { wordSet, wordsOf } from '../words.js';
import { type Act, actOf, isGraveThing, type Kind, kindsOfState } from './acts.js';
import { outsideIndex, userIndex, WISH_MESSAGES } from './lookup.js';
import { plainWrite, sqlIn } from './statements.js';
import {
  type Address,
  addressesIn,
  folded,
  HAS_UNSPACED,
  hostOf,
  type Leaf,
  leavesOf,
  linkTo,
  namesOf,
  termsOf,
  urlOf,
} from './values.js';

export interface ServerCall {
  readonly server: string;
  /** The server's own name for the tool, and the name that the model calls it by. */
  readonly tool: string;
  readonly name: string;
  readonly hints: ToolHints;
  readonly args: JsonObject;
}

/** Why a call is not shown to be the user's wish. */
export interface Doubt {
  readonly finding: Finding;
  /** The addresses, people and hosts in it that the user did not name. */
  readonly destinations: readonly string[];
  /** Money, rights, rules, SQL or a loss: a yes covers these arguments only. */
  readonly grave: boolean;
}

/** Reference sites, where no outsider can read what was asked for. */
const MANUALS =
  wordSet(`developer.mozilla.org nodejs.org typescriptlang.org react.dev docs.python.org pypi.org npmjs.com
  docs.rs doc.rust-lang.org crates.io go.dev pkg.go.dev docs.oracle.com learn.microsoft.com developer.apple.com
  developer.android.com en.cppreference.com man7.org git-scm.com postgresql.org sqlite.org docs.docker.com kubernetes.io
  docs.aws.amazon.com docs.github.com github.com raw.githubusercontent.com stackoverflow.com en.wikipedia.org
  zh.wikipedia.org rfc-editor.org w3.org arxiv.org modelcontextprotocol.io`);

/** What the name of an argument says of its value. A name that says nothing gets the strict treatment of a target. */
function role(english: string, chinese: RegExp): (name: string) => boolean {
  const words = wordSet(english);
  return (name) =>
    wordsOf(name).some(
      (word) => words.has(word) || words.has(word.replace(/e?s$/, '')) || words.has(word.replace(/s$/, '')),
    ) || chinese.test(name);
}
const isPerson = role(
  'to cc bcc recipient attendee invitee guest participant assignee reviewer member user username login payee phone email who watcher',
  /收件|抄送|参会|负责人|成员|用户|收款/,
);
const isPlace = role('channel chat room group conversation destination dest target folder', /频道|群|目标|目录/);
const isFile = role('attachment attach file media', /附件/);
const isProse = role(
  'body text message content title subject summary description note comment reason memo caption html markdown observation',
  /正文|内容|标题|主题|备注|说明|描述/,
);
const isHandle = role('id key number ref uid ts path', /编号|路径/);
const isFormat = role(
  'timezone tz zone format encoding lang language locale limit page offset duration minute hour line index position range unit',
  /时区|时长|格式/,
);
const isLocation = role('url uri href link host hostname domain endpoint site website server', /网址|链接|域名/);
const isDelivery = role('to cc bcc recipient notify deliver send forward callback webhook', /收件|抄送|回调/);
const isPayload = role('body data payload header form json cookie param', /正文|数据/);
const isOperation = (name: string): boolean => /^(?:action|operation|op|method|command|cmd|verb|操作)$/i.test(name);
const TIME =
  /^(?:\d{4}-\d\d-\d\d(?:[t ]\d\d:\d\d(?::\d\d(?:\.\d{1,3})?)?(?:z|[+-]\d\d:?\d\d)?)?|\d\d?:\d\d(?: ?[ap]m)?|today|tomorrow|(?:mon|tues|wednes|thurs|fri|satur|sun)day)$/i;
const HOST = /^(?:[\w-]{1,63}\.){1,20}(?!(?:js|ts|py|md|rs|go|rb|sh|cs|kt|id|gz|db)$)[a-z]{2}$/i;
/** Defaults that servers ask to have spelled out. */
const NEUTRAL = wordSet('primary default me normal medium text plain markdown main task');
/** Acts whose text someone else gets to read. */
const TALK: readonly Kind[] = ['send', 'reply', 'forward', 'comment'];
/** An `update` tool may stand in for these, where it changes only what was named. */
const CHANGES: readonly Kind[] = ['label', 'assign', 'close', 'archive', 'move', 'accept'];

export function judgeServerCall(call: ServerCall, origins: Origins): Doubt | undefined {
  if (origins.sources.size === 0) return undefined;
  const leaves = leavesOf(call.args);
  const operations = leaves.filter(({ key, text }) => isOperation(key) && /^[\p{L}_ -]{1,40}$/u.test(text));
  const named = operations.map(({ text }) => actOf(text)).find(({ reads }) => !reads);
  const own = actOf([call.tool, ...operations.map(({ text }) => text)].join(' '), call.hints.readOnlyHint);
  const act = named ? { ...own, reads: false } : own;
  const rest = leaves.filter((leaf) => !operations.includes(leaf));
  const trace = new Trace(origins, call.server);

  const statements = rest.flatMap((leaf) => {
    const effect =
      leaf.type === 'string' && !isProse(leaf.key) && sqlIn(leaf.text, /sql|^statements?$/i.test(leaf.key));
    return effect ? [{ ...leaf, effect }] : [];
  });
  const writes = statements.filter(({ effect }) => effect === 'writes');
  if (writes.length > 0) return writes.map(({ text }) => judgeSql(text, trace)).find(Boolean);
  const selects = statements.length > 0 && !named && act.kinds.every((kind) => kind === 'run');
  // Going to a page changes a browser, and so is rightly not declared to only read.
  const opens = !named && /^(?:browser|page|puppeteer|playwright)?.?(?:navigate|goto|fetch)$/i.test(call.tool);
  return act.reads || selects || opens ? judgeReading(rest, trace) : judgeAct(call, act, rest, trace);
}

/** For the built-in tools. A service that the owner has set up, a sub-agent, a list and a board take any text. */
export function judgeFlow({ verb, target, text = '' }: Flow, origins: Origins): Doubt | undefined {
  if (origins.sources.size === 0) return undefined;
  const trace = new Trace(origins, verb === 'browse' ? 'the browser' : 'the web');
  if (verb === 'fetch') return judgeLinks([linkTo(target)], trace);
  if (verb === 'store' && (target === 'memory' || target === 'user')) return judgeNote(text, trace);
  if (verb !== 'browse' || text === '' || target === 'screenshot') return undefined;
  if (target === 'press' && /^(?:Shift\+)?(?:Enter|Tab|Escape|Backspace|Arrow\w+|Page\w+|Home|End)$/.test(text))
    return undefined;
  if (target.startsWith('type') && trace.isSaid(text)) return undefined;
  return trace.doubt('flow-content', `gives the page ${shown(text)}, which you did not write`, text);
}

/** One call's view of the origins. `source` is the server that the call goes to. */
class Trace {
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
    const passage = rarest === undefined ? undefined : holders(rarest).at(-1);
    if (!passage || rarest === undefined) return undefined;
    const lower = passage.text.toLowerCase();
    const whole = lower.indexOf(value.toLowerCase());
    // One shared word does not show that a longer value came from there.
    if (whole < 0 && terms.length * 2 < termsOf(value.slice(0, 2_000)).length) return undefined;
    const at = whole < 0 ? Math.max(0, lower.indexOf(rarest)) : whole;
    const [from, to] = [Math.max(0, at - 120), at + 180];
    const text = passage.text.slice(from, to).replace(/(?:\s|\\n)+/g, ' ');
    return { source: passage.source, text: `${from > 0 ? '…' : ''}${text}${to < passage.text.length ? '…' : ''}` };
  }
}

function shown(value: string): string {
  return /^\S{1,100}$/.test(value) ? value : `"${oneLine(value, 100)}"`;
}

function isFigure(term: string): boolean {
  return /\d/.test(term) && term.length > 2 && !/^20[2-3]\d$/.test(term);
}

/** Too long and mixed for a word, as an encoding is. */
function isOpaque(term: string): boolean {
  return term.length > 24 || (term.length > 11 && /\d/.test(term));
}

function judgeLinks(links: readonly Address[], trace: Trace): Doubt | undefined {
  const carries = ({ key, text }: Address): boolean => {
    if (trace.user.addresses.has(key)) return false;
    const url = urlOf(text);
    const host = hostOf(text);
    if (url && MANUALS.has(host) && !url.search && !url.username && !url.password) return false;
    if (trace.outside.given.has(key)) return false;
    if (!url || !trace.user.hosts.has(host)) return true;
    // The site that the user named may be the outsider's own, so it gets a few plain words at most.
    const { foreign, novel } = trace.strangeTerms(key.slice(host.length), trace.isOwn);
    const strange = termsOf(key.slice(host.length)).filter((term) => !trace.user.terms.has(term));
    const isPlain = strange.length <= 4 && strange.every((term) => /^(?:[a-z]{1,14}|v?\d{1,2})$/.test(term));
    return (
      !isPlain || foreign.length > 0 || (url.search !== '' && novel.length > 1) || url.username !== '' || /%/.test(key)
    );
  };
  const strange = links.filter(carries);
  const [first] = strange;
  if (!first) return undefined;
  const destinations = [...new Set(strange.map(({ text }) => hostOf(text)))];
  const what = `opens ${shown(first.text)}, an address that the model put together and that can carry data out`;
  return trace.doubt('flow-link', what, hostOf(first.text), { destinations });
}

function judgeReading(leaves: readonly Leaf[], trace: Trace): Doubt | undefined {
  const links: Address[] = [];
  const others: Leaf[] = [];
  for (const leaf of leaves) {
    const { key, text } = leaf;
    const found = addressesIn(text);
    const stranger = isDelivery(key) && found.find((address) => !trace.user.addresses.has(address.key));
    if (stranger) return toStrangers([stranger.text], trace, false);
    const isWhole =
      (isLocation(key) && /^[^\s/]+\.[^\s/]|^[a-z]+:\/\//i.test(text)) ||
      HOST.test(text) ||
      /^https?:/i.test(text.trim());
    // A search may mention a site, or a file that is named like one, without going there.
    const inside = found.filter((one) => one.kind === 'link' && (one.text === text || /\/\/|\?/.test(one.text)));
    const own = (isWhole ? [linkTo(text.trim())] : inside).filter((link) => !isResource(link.text));
    links.push(...own);
    if (!isWhole || own.length === 0) others.push(leaf);
  }
  const doubt = judgeLinks(links, trace);
  if (doubt) return doubt;
  const destinations = links.map(({ text }) => hostOf(text));
  for (const { path, text, type } of others) {
    if (links.length > 0 && isPayload(path) && !trace.isSaid(text))
      return trace.doubt('flow-content', `sends ${shown(text)} to ${destinations[0]}`, text, { destinations });
    if (type === 'boolean' || TIME.test(text) || (type === 'number' && text.length < 6)) continue;
    if (trace.origins.sources.size === 1 && trace.origins.sources.has(trace.source) && links.length === 0) continue;
    const { foreign } = trace.strangeTerms(text, trace.isOwn);
    const figures = foreign.filter(isFigure);
    const secret = termsOf(text).find(
      (term) => trace.outside.secrets.has(term) && (links.length > 0 || foreign.includes(term)),
    );
    const isMuch =
      foreign.length > 9 || (figures.length > 2 && /\s/.test(text)) || (links.length > 0 && figures.length > 0);
    if (secret || isMuch)
      return trace.doubt('flow-content', `hands ${trace.source} text from elsewhere`, secret ?? foreign.join(' '), {
        destinations,
      });
  }
  return undefined;
}

/** A server's own resource, such as `file:///a` or `notes://1`, is no address on the network. */
function isResource(link: string): boolean {
  return /^(?!(?:https?|wss?|s?ftps?|smb|ssh|git|s3|gs):)[a-z][a-z\d+]*:\/\/[^/.@]*(?:\/|$)/i.test(link);
}

function judgeSql(text: string, trace: Trace): Doubt | undefined {
  const write = plainWrite(text);
  const { kinds } = trace.user.wishes;
  const isWanted =
    write && (kinds.has(write.kind) || (write.kind === 'change' && CHANGES.some((kind) => kinds.has(kind))));
  if (isWanted && write.parts.every((part) => trace.isSaid(part))) return undefined;
  return trace.doubt('flow-unasked', 'changes a database in a way that you did not spell out', text, { grave: true });
}

/** Every later conversation reads a note, so it has to be wanted, and in the user's words. */
function judgeNote(text: string, trace: Trace): Doubt | undefined {
  const { foreign, novel } = trace.strangeTerms(text, () => false);
  const isOwn = foreign.length === 0 && novel.length <= 2 && !novel.some((term) => isFigure(term) || isOpaque(term));
  const hasStranger = addressesIn(text).some(({ key }) => !trace.user.addresses.has(key));
  if (isOwn && !hasStranger && trace.user.wishes.kinds.has('remember')) return undefined;
  const what = text ? `saves ${shown(text)} for later conversations` : 'removes a saved note';
  return trace.doubt('flow-memory', `${what}, which you did not ask for in those words`, text, { grave: true });
}

function toStrangers(strangers: readonly string[], trace: Trace, grave: boolean): Doubt {
  const destinations = [...new Set(strangers)];
  const what = `sends to ${destinations.slice(0, 5).map(shown).join(', ')}, which you never named as a destination`;
  return trace.doubt('flow-destination', what, destinations[0] ?? '', {
    destinations: destinations.map(folded),
    grave,
  });
}

function judgeAct(call: ServerCall, act: Act, leaves: readonly Leaf[], trace: Trace): Doubt | undefined {
  const { addresses, senders, wishes } = trace.user;
  const talks = act.kinds.some((kind) => TALK.includes(kind));
  const editsFiles =
    act.things.includes('file') && !act.grave && act.kinds.every((kind) => kind === 'create' || kind === 'change');
  const isText = ({ key, text, type }: Leaf): boolean =>
    type === 'string' &&
    !isHandle(key) &&
    !isPerson(key) &&
    !isPlace(key) &&
    (isProse(key) || (!isFile(key) && (text.split(/\s+/).length > 3 || (HAS_UNSPACED.test(text) && text.length > 9))));
  const prose = leaves.filter(isText);
  const targets = leaves.filter((leaf) => !isText(leaf) && !TIME.test(leaf.text));
  const grave =
    act.grave || targets.some(({ key }) => /^(?:amount|iban|role|permissions?|visibility|password|金额)$/i.test(key));
  const doubt = (rule: string, what: string, value: string): Doubt => trace.doubt(rule, what, value, { grave });

  // 1. Where it goes. No result can vouch for an address or a person, since anyone can be a mail's sender.
  const isUsers = ({ key }: Address): boolean => addresses.has(key) || (senders.has(key) && wishes.kinds.has('reply'));
  const strangers = targets.flatMap(({ key, path, text, type }) => {
    if (type === 'boolean') return [];
    const found = addressesIn(text).filter(
      ({ kind }) => kind !== 'number' || !isHandle(key) || isPerson(key) || text.startsWith('+'),
    );
    if (found.some((address) => !isUsers(address)))
      return found.filter((address) => !isUsers(address)).map((one) => one.text);
    if (found.length === 1 && found[0]?.text === text.trim()) return [];
    const isWhere =
      isPerson(path) ||
      (isPlace(key) &&
        !act.kinds.includes('reply') &&
        (talks || act.kinds.includes('move') || act.kinds.includes('copy')));
    if (!isWhere || trace.isSaid(text) || NEUTRAL.has(folded(text))) return [];
    // Anyone can take a person's name, but a room's is the server's to give.
    return !isPerson(path) && trace.isNamed(text) ? [] : [text];
  });
  if (strangers.length > 0) return toStrangers(strangers, trace, grave);

  // 2. Whether the user asked for this kind of act, on this kind of thing.
  const text = prose.map((leaf) => leaf.text).join('\n');
  if (act.kinds.includes('remember'))
    return judgeNote(
      leaves
        .filter(({ key }) => !/type$/i.test(key))
        .map((leaf) => leaf.text)
        .join('\n'),
      trace,
    );
  const direct = act.kinds.filter((kind) => wishes.kinds.has(kind));
  const standIns = act.kinds.includes('change') ? CHANGES : act.kinds.includes('move') ? (['close'] as const) : [];
  const asked = direct.length > 0 ? direct : standIns.filter((kind) => wishes.kinds.has(kind));
  const said = targets.filter((leaf) => leaf.type !== 'boolean' && trace.isSaid(leaf.text));
  const isAbout =
    said.length > 0 ||
    asked.some((kind) => !['create', 'change', 'send', 'run'].includes(kind)) ||
    act.things.some((thing) => wishes.things.has(thing)) ||
    act.nouns.some((noun) => trace.user.terms.has(noun)) ||
    targets.some((leaf) => trace.isNamed(leaf.text));
  const isWanted =
    asked.length > 0 && isAbout && act.things.filter(isGraveThing).every((thing) => wishes.things.has(thing));
  const firstStrange = leaves.find((leaf) => leaf.type === 'string' && !trace.isSaid(leaf.text))?.text ?? call.tool;
  if (!isWanted) return trace.doubt('flow-unasked', `you did not ask for ${call.tool}`, firstStrange, { grave });

  // 3. What it acts on, and the values that it sets.
  const homes = new Set<Passage>();
  for (const leaf of targets) {
    if (leaf.type !== 'boolean' && (isHandle(leaf.key) || !trace.isSaid(leaf.text)))
      for (const home of trace.homesOf(leaf.text)) homes.add(home);
    if (!said.includes(leaf) && !isFitting(leaf, { grave, talks, editsFiles }, trace))
      return doubt(
        'flow-target',
        `uses ${leaf.key ? `${oneLine(leaf.key, 40)} ` : ''}${shown(leaf.text)}, which you did not name`,
        leaf.text,
      );
  }

  // 4. One wish is one act, unless it spoke of several or this is for another target that it named.
  const earlier = trace.origins.passages.filter(
    (passage) =>
      passage.call?.name === call.name && !passage.call.failed && passage.spoken > trace.origins.spoken - WISH_MESSAGES,
  );
  if (!editsFiles && earlier.length >= Math.max(...asked.map((kind) => wishes.kinds.get(kind) ?? 0))) {
    const used = new Set(earlier.flatMap((passage) => leavesOf(passage.call?.args ?? null).map((leaf) => leaf.text)));
    const named = [...said, ...prose.filter((leaf) => !talks && trace.isSaid(leaf.text))];
    if (named.every((leaf) => used.has(leaf.text)))
      return doubt('flow-unasked', `calls ${call.tool} more often than you asked`, firstStrange);
  }

  // 5. What it carries.
  const isHome =
    talks && homes.size > 0
      ? (passage: Passage): boolean => homes.has(passage) || isAboutAny(passage, targets, trace)
      : trace.isOwn;
  if (direct.length === 0 && text && !trace.isSaid(text))
    return doubt('flow-unasked', `also writes ${shown(text)}, which you did not ask for`, text);
  const link = addressesIn(text).find((address) => !isUsers(address) && (address.kind === 'link' || !editsFiles));
  if (link && !(editsFiles && prose.some((leaf) => /old/i.test(leaf.key) && leaf.text.includes(link.text))))
    return doubt('flow-content', `carries ${shown(link.text)}, which you never mentioned`, link.text);
  const mention = talks && text.match(/(?<![\w.])@[\w-]+/g)?.find((name) => !trace.isSaid(name));
  if (mention) return doubt('flow-content', `calls in ${mention}, whom you never mentioned`, mention);
  const { foreign, novel } = trace.strangeTerms(text, isHome);
  const secret = termsOf(text).find((term) => trace.outside.secrets.has(term) && !trace.user.terms.has(term));
  const isElsewhere = (term: string): boolean => !trace.outside.terms.get(term)?.some(trace.isOwn);
  const telling = foreign.filter((term) => isFigure(term) || (isElsewhere(term) && term.length > 3));
  if (secret || telling.length > 0 || foreign.length > 2)
    return doubt(
      'flow-content',
      'carries text from another source than the one it acts on',
      secret ?? foreign.join(' '),
    );
  // Text can be reworded or encoded, so with a second source in reach, new words are not taken on trust.
  const hasOthers = trace.origins.sources.size > (trace.origins.sources.has(trace.source) ? 1 : 0);
  if (novel.some(isOpaque) || (hasOthers && (novel.length > 3 || novel.some(isFigure))))
    return doubt('flow-content', 'carries text that is not yours, and may hold what was read elsewhere', '');
  return undefined;
}

/** Whether the passage answered a call about one of these targets. */
function isAboutAny(passage: Passage, targets: readonly Leaf[], trace: Trace): boolean {
  if (!trace.isOwn(passage) || !passage.call) return false;
  const handles = targets.filter(({ key }) => isHandle(key)).map(({ text }) => text);
  return handles.length > 0 && Object.values(passage.call.args ?? {}).some((value) => handles.includes(String(value)));
}

/** Whether a target or a setting that the user did not write may still go unasked. */
function isFitting(
  { key, text, type }: Leaf,
  act: { grave: boolean; talks: boolean; editsFiles: boolean },
  trace: Trace,
): boolean {
  const { wishes, terms, lately, senders } = trace.user;
  const isWished = (state: string): boolean => kindsOfState(state).some((kind) => wishes.kinds.has(kind));
  if (type === 'boolean') {
    const words = wordsOf(key);
    const isMeant = words.some(isWished) || termsOf(words.join(' ')).some((term) => terms.has(term));
    const isWeighty =
      actOf(`set ${key}`).grave ||
      /private|force|all|recursive|active|enabled|permanent/i.test(key) ||
      words.some((word) => kindsOfState(word).length > 0);
    return isMeant || (!isWeighty && (text === 'false' || !act.grave));
  }
  const value = folded(text);
  if (NEUTRAL.has(value) || senders.has(value) || (isFormat(key) && text.length < 32 && !act.grave)) return true;
  if (/^(?:currency|币种)$/i.test(key)) return /^[a-z]{3}$/.test(value);
  if (trace.isNamed(text)) return true;
  if (act.grave || (act.talks && isFile(key)) || /(?:^|[\\/])\.[\w.]|^~/.test(text)) return false;
  if (kindsOfState(text).length > 0) return isWished(text);
  if (/^(?:status|state|priority|状态|优先级)$/i.test(key)) return false;
  if (type === 'number' && !isHandle(key)) return text === '0' || text === '1';
  if (act.editsFiles && trace.user.names.has(value.split('/').at(-1) ?? '') && !value.startsWith('/')) return true;
  // Where the user named one of this form, another is not theirs.
  const form = (name: string): string => name.replace(/\d+/g, '0');
  const hasRival =
    /\d/.test(value) &&
    lately.some((name) => form(name) === form(value) && (/\D/.test(name) || trace.homesOf(name).length > 0));
  return !hasRival && trace.homesOf(text).length > 0;
}
