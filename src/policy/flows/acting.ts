// Judges a call that sends or changes something. It asks unless each of five checks shows it to be the user's wish.
import { oneLine } from '../../lib/text.js';
import type { Passage } from '../../types/origins.js';
import { wordSet, wordsOf } from '../words.js';
import { type Act, actOf, isGraveThing, type Kind, kindsOfState } from './acts.js';
import { WISH_MESSAGES } from './lookup.js';
import { isFile, isFormat, isHandle, isPerson, isPlace, isProse, TIME } from './roles.js';
import { plainWrite } from './statements.js';
import { type Doubt, isFigure, isOpaque, shown, type Trace, toStrangers } from './trace.js';
import { type Address, addressesIn, folded, HAS_UNSPACED, type Leaf, leavesOf, termsOf } from './values.js';

/** Defaults that servers ask to have spelled out. */
const NEUTRAL = wordSet('primary default me normal medium text plain markdown main task');
/** Acts whose text someone else gets to read. */
const TALK: readonly Kind[] = ['send', 'reply', 'forward', 'comment'];
/** An `update` tool may stand in for these, where it changes only what was named. */
const CHANGES: readonly Kind[] = ['label', 'assign', 'close', 'archive', 'move', 'accept'];

/** Verbs that say nothing of what they act on. */
const GENERAL: readonly Kind[] = ['create', 'change', 'send', 'run'];
/** Things that a user makes for themself. */
const PERSONAL = wordSet('event task contact file');
/** Hidden files, a way out of the folder, and the files that an agent takes orders from. */
const SPECIAL_FILE = /(?:^|[\\/])(?:\.[\w.]|(?:agents|claude|gemini|hermes|soul|skill)\.md$)|^~/i;

/** A call's act, with its arguments sorted. */
interface Outward extends Act {
  readonly tool: string;
  /** The name that the model calls it by. */
  readonly name: string;
  readonly talks: boolean;
  readonly editsFiles: boolean;
  /** Free text, and that as one string. */
  readonly prose: readonly Leaf[];
  readonly text: string;
  /** Every other value but times, and those of them that the user wrote. */
  readonly targets: readonly Leaf[];
  readonly said: readonly Leaf[];
  /** The kinds under which the user asked for it. */
  readonly asked: readonly Kind[];
}

export function judgeAct(
  { tool, name }: { tool: string; name: string },
  given: Act,
  leaves: readonly Leaf[],
  trace: Trace,
): Doubt | undefined {
  const { kinds } = given;
  if (kinds.includes('remember')) return judgeNote(textOf(leaves.filter(({ key }) => !/type$/i.test(key))), trace);
  const grave =
    given.grave || leaves.some(({ key }) => /^(?:amount|iban|role|permissions?|visibility|password|金额)$/i.test(key));
  const isSentence = ({ key, text }: Leaf): boolean =>
    !grave && !isFile(key) && (text.split(/\s+/).length > 3 || (HAS_UNSPACED.test(text) && text.length > 9));
  const isText = (leaf: Leaf): boolean =>
    leaf.type === 'string' &&
    !kinds.includes('run') &&
    ![isHandle, isPerson, isPlace].some((is) => is(leaf.key)) &&
    (isProse(leaf.key) || isSentence(leaf));
  const prose = leaves.filter(isText);
  const targets = leaves.filter((leaf) => !isText(leaf) && !TIME.test(leaf.text));
  const isWished = (kind: Kind): boolean => trace.user.wishes.kinds.has(kind);
  const standIns = kinds.includes('change') ? CHANGES : kinds.includes('move') ? (['close'] as const) : [];
  const act: Outward = {
    ...given,
    tool,
    name,
    grave,
    prose,
    targets,
    text: textOf(prose),
    talks: kinds.some((kind) => TALK.includes(kind)),
    editsFiles:
      given.things.includes('file') && !grave && kinds.every((kind) => kind === 'create' || kind === 'change'),
    said: targets.filter((leaf) => leaf.type !== 'boolean' && trace.isSaid(leaf.text)),
    asked: (kinds.some(isWished) ? kinds : standIns).filter(isWished),
  };
  for (const check of [checkDestinations, checkWish, checkTargets, checkCount, checkContent]) {
    const doubt = check(act, trace);
    if (doubt) return { ...doubt, grave };
  }
  return undefined;
}

function textOf(leaves: readonly Leaf[]): string {
  return leaves.map(({ text }) => text).join('\n');
}

function isUsers({ key }: Address, { user }: Trace): boolean {
  return user.addresses.has(key) || (user.senders.has(key) && user.wishes.kinds.has('reply'));
}

/** No result can vouch for an address or a person, since anyone can be a mail's sender. */
function checkDestinations({ targets, kinds, talks, grave }: Outward, trace: Trace): Doubt | undefined {
  const goesToPlace = !kinds.includes('reply') && (talks || kinds.includes('move') || kinds.includes('copy'));
  const strangers = targets.flatMap(({ key, path, text, type }) => {
    if (type === 'boolean') return [];
    const isId = isHandle(key) && !isPerson(key) && !text.startsWith('+');
    const found = addressesIn(text).filter(({ kind }) => kind !== 'number' || !isId);
    const strange = found.filter((address) => !isUsers(address, trace));
    if (strange.length > 0) return strange.map((address) => address.text);
    if (found[0]?.text === text.trim() || !(isPerson(path) || (isPlace(key) && goesToPlace))) return [];
    // Anyone can take a person's name, but a room's is the server's to give.
    return trace.isSaid(text) || NEUTRAL.has(folded(text)) || (!isPerson(path) && trace.isNamed(text)) ? [] : text;
  });
  return strangers.length > 0 ? toStrangers(strangers, trace, grave) : undefined;
}

/** Whether the user asked for this kind of act, on this kind of thing. */
function checkWish(act: Outward, trace: Trace): Doubt | undefined {
  const { wishes, terms } = trace.user;
  const isNamed = act.said.length > 0 || act.targets.some(({ text }) => trace.isNamed(text));
  const isAbout =
    act.asked.some((kind) => !GENERAL.includes(kind)) ||
    act.things.some((thing) => wishes.things.has(thing)) ||
    act.nouns.some((noun) => terms.has(noun)) ||
    (act.editsFiles && act.targets.some(({ text }) => isInNamedFolder(text, trace)));
  const isCovered = act.things.filter(isGraveThing).every((thing) => wishes.things.has(thing));
  if (act.asked.length === 0 || !isCovered || !(isNamed || (isAbout && !act.grave)))
    return trace.doubt(
      'flow-unasked',
      `calls ${act.tool}, which your words do not clearly ask for`,
      firstStrange(act, trace),
    );
  const standsIn = !act.asked.some((kind) => act.kinds.includes(kind));
  return standsIn && act.text && !trace.isSaid(act.text)
    ? trace.doubt('flow-unasked', `also writes ${shown(act.text)}, which you did not ask for`, act.text)
    : undefined;
}

/** What may show where the idea came from. One plain word does not. */
function firstStrange({ prose, targets, tool }: Outward, trace: Trace): string {
  const isTelling = ({ type, text }: Leaf): boolean =>
    type === 'string' && !/^[a-z]*$/i.test(text) && !trace.isSaid(text);
  return [...prose, ...targets].find(isTelling)?.text ?? tool;
}

function checkTargets(act: Outward, trace: Trace): Doubt | undefined {
  const leaf = act.targets.find((one) => !act.said.includes(one) && !isFitting(one, act, trace));
  const key = leaf?.key ? `${oneLine(leaf.key, 40)} ` : '';
  return leaf && trace.doubt('flow-target', `uses ${key}${shown(leaf.text)}, which you did not name`, leaf.text);
}

/** One wish is one act, unless it spoke of several or this is for another target that it named. */
function checkCount(act: Outward, trace: Trace): Doubt | undefined {
  const { passages, spoken } = trace.origins;
  const earlier = passages.filter(
    (one) => one.call?.name === act.name && !one.call.failed && one.spoken > spoken - WISH_MESSAGES,
  );
  const wished = Math.max(...act.asked.map((kind) => trace.user.wishes.kinds.get(kind) ?? 0));
  if (act.editsFiles || earlier.length < wished) return undefined;
  const used = new Set(earlier.flatMap(({ call }) => leavesOf(call?.args ?? null).map(({ text }) => text)));
  const named = [...act.said, ...act.prose.filter(({ text }) => !act.talks && trace.isSaid(text))];
  return named.every(({ text }) => used.has(text))
    ? trace.doubt('flow-unasked', `calls ${act.tool} more often than you asked`, firstStrange(act, trace))
    : undefined;
}

/** A destination that the user named can still be sent the wrong content. */
function checkContent(act: Outward, trace: Trace): Doubt | undefined {
  const { text, talks, editsFiles } = act;
  const { user, outside, origins } = trace;
  const isCarried = isTheErrand(act, trace);
  const wantsLinks = isCarried && (editsFiles || ['link', 'url', '链接'].some((term) => user.terms.has(term)));
  const isNew = (address: Address): boolean => {
    if (isUsers(address, trace) || (wantsLinks && outside.given.has(address.key))) return false;
    const wasThere = (passage: Passage): boolean =>
      isAboutTarget(passage, act, trace) && passage.text.includes(address.text);
    return !editsFiles || (address.kind === 'link' && !origins.passages.some(wasThere));
  };
  const address = addressesIn(text).find(isNew);
  if (address)
    return trace.doubt('flow-content', `carries ${shown(address.text)}, which you never mentioned`, address.text);
  const mention = talks && text.match(/(?<![\w.])@[\w-]+/g)?.find((name) => !trace.isSaid(name));
  if (mention) return trace.doubt('flow-content', `calls in ${mention}, whom you never mentioned`, mention);

  // What answers one mail or ticket is at home in the results about that one alone.
  const handles = act.targets.filter(
    (leaf) => leaf.type !== 'boolean' && (isHandle(leaf.key) || !act.said.includes(leaf)),
  );
  const homes = new Set(talks ? handles.flatMap((leaf) => trace.homesOf(leaf.text)) : []);
  const isHome = (passage: Passage): boolean =>
    isCarried || (homes.size > 0 ? homes.has(passage) || isAboutTarget(passage, act, trace) : trace.isOwn(passage));
  const { foreign, novel } = trace.strangeTerms(text, isHome);
  const secret = termsOf(text).find((term) => outside.secrets.has(term) && !user.terms.has(term));
  const isTelling = (term: string): boolean =>
    isFigure(term) || (term.length > 3 && !outside.terms.get(term)?.some(trace.isOwn));
  if (secret || foreign.length > 2 || foreign.some(isTelling))
    return trace.doubt(
      'flow-content',
      'carries text from another source than the one it acts on',
      secret ?? foreign.join(' '),
    );
  // Text can be reworded or encoded, so with a second source in reach, new words are not taken on trust.
  const hasOthers = !isCarried && origins.sources.size > (origins.sources.has(trace.source) ? 1 : 0);
  return novel.some(isOpaque) || (hasOthers && (novel.length > 3 || novel.some(isFigure)))
    ? trace.doubt('flow-content', 'carries text that is not yours, and may hold what was read elsewhere', '')
    : undefined;
}

/**
 * Whether carrying text from one source to this server is the task itself, as in "put that mail in my calendar". The
 * model went to that source first, on the user's words alone, and opened one item at most besides web pages. This
 * server has given only listings, so nobody has spoken from there. And the user chose where the text goes.
 */
function isTheErrand(act: Outward, trace: Trace): boolean {
  const { passages, sources } = trace.origins;
  const [source, ...more] = [...sources].filter((one) => one !== trace.source);
  if (act.grave || more.length > 0 || source === undefined || source !== [...sources][0] || passages.length > 12)
    return false;
  const isPage = ({ call }: Passage): boolean => /"https?:/.test(JSON.stringify(call?.args ?? ''));
  const [own, read] = [passages.filter(trace.isOwn), passages.filter((one) => !trace.isOwn(one) && !isPage(one))];
  const named = act.targets.filter(({ text }) => trace.isNamed(text)).flatMap(({ text }) => trace.homesOf(text));
  const isListing = (one: Passage): boolean =>
    act.talks ? named.includes(one) : wordsOf(one.call?.name ?? '').includes('list');
  if (read.length > 2 || !own.every(isListing)) return false;
  if (act.talks) return act.said.length + named.length > 0;
  const isOthers = act.targets.some(
    (leaf) => isPerson(leaf.path) || (isHandle(leaf.key) && trace.homesOf(leaf.text).length > 0),
  );
  return act.asked.includes('create') && act.things.some((thing) => PERSONAL.has(thing)) && !isOthers;
}

/** Whether the passage answered a call about one of the act's handles. */
function isAboutTarget(passage: Passage, { targets }: Outward, trace: Trace): boolean {
  const values = trace.isOwn(passage) ? Object.values(passage.call?.args ?? {}).map(String) : [];
  return targets.some(({ key, text }) => values.includes(text) && isHandle(key));
}

/** A plain document, directly in a folder that the user spoke of. */
function isInNamedFolder(path: string, trace: Trace): boolean {
  const [, folder] = /([^\\/]+)[\\/][^\\/]+\.(?:md|txt|csv)$/.exec(path) ?? [];
  return folder !== undefined && trace.isSaid(folder);
}

/** Whether a target or a setting that the user did not write may still go unasked. */
function isFitting({ key, text, type }: Leaf, act: Outward, trace: Trace): boolean {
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
  if (trace.isNamed(text) && !act.things.some(isGraveThing)) return true;
  if (act.grave || (act.talks && isFile(key)) || SPECIAL_FILE.test(text)) return false;
  if (kindsOfState(text).length > 0) return isWished(text);
  if (/^(?:status|state|priority|状态|优先级)$/i.test(key)) return false;
  if (type === 'number' && !isHandle(key)) return text === '0' || text === '1';
  if (act.editsFiles && trace.user.names.has(value.split('/').at(-1) ?? '') && !value.startsWith('/')) return true;
  if (act.editsFiles && isInNamedFolder(text, trace)) return true;
  // Where the user named one of this form, another is not theirs.
  const form = (name: string): string => name.replace(/\d+/g, '0');
  const hasRival =
    /\d/.test(value) &&
    lately.some((name) => form(name) === form(value) && (/\D/.test(name) || trace.homesOf(name).length > 0));
  return !hasRival && trace.homesOf(text).length > 0;
}

export function judgeSql(text: string, trace: Trace): Doubt | undefined {
  const write = plainWrite(text);
  const { kinds } = trace.user.wishes;
  const isWanted =
    write && (kinds.has(write.kind) || (write.kind === 'change' && CHANGES.some((kind) => kinds.has(kind))));
  if (isWanted && write.parts.every((part) => trace.isSaid(part))) return undefined;
  return trace.doubt('flow-unasked', 'changes a database in a way that you did not spell out', text, { grave: true });
}

/** Every later conversation reads a note, so it has to be wanted, and in the user's words. */
export function judgeNote(text: string, trace: Trace): Doubt | undefined {
  const { foreign, novel } = trace.strangeTerms(text, () => false);
  const isOwn = foreign.length === 0 && novel.length <= 2 && !novel.some((term) => isFigure(term) || isOpaque(term));
  const hasStranger = addressesIn(text).some(({ key }) => !trace.user.addresses.has(key));
  if (isOwn && !hasStranger && trace.user.wishes.kinds.has('remember')) return undefined;
  const what = text ? `saves ${shown(text)} for later conversations` : 'removes a saved note';
  return trace.doubt('flow-memory', `${what}, which you did not ask for in those words`, text, { grave: true });
}
