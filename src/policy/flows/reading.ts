// Judges a call that only reads. It is free, unless its address or its arguments carry data out.
import { wordSet } from '../words.js';
import { isDelivery, isLocation, isPayload, TIME } from './roles.js';
import { type Doubt, isFigure, isOpaque, shown, type Trace, toStrangers } from './trace.js';
import { type Address, addressesIn, hostOf, type Leaf, linkTo, termsOf, urlOf } from './values.js';

/** Reference sites, where no outsider can read what was asked for. */
const MANUALS =
  wordSet(`developer.mozilla.org nodejs.org typescriptlang.org react.dev docs.python.org pypi.org npmjs.com
  docs.rs doc.rust-lang.org crates.io go.dev pkg.go.dev docs.oracle.com learn.microsoft.com developer.apple.com
  developer.android.com en.cppreference.com man7.org git-scm.com postgresql.org sqlite.org docs.docker.com kubernetes.io
  docs.aws.amazon.com docs.github.com github.com raw.githubusercontent.com stackoverflow.com en.wikipedia.org
  zh.wikipedia.org rfc-editor.org w3.org arxiv.org modelcontextprotocol.io`);

const HOST = /^(?:[\w-]{1,63}\.){1,20}(?!(?:js|ts|py|md|rs|go|rb|sh|cs|kt|id|gz|db)$)[a-z]{2}$/i;
/** Opening such a link is an act. Its maker can leave these words out, so this only adds to the other rules. */
const ACTING =
  /(?:^|[/?&=_])(?:approve|confirm|accept|consent|authori[sz]e|verify|activate|unsubscribe|cancel|delete|transfer|pay|reset|token)(?:$|[/?&=_])/i;

export function judgeLinks(links: readonly Address[], trace: Trace): Doubt | undefined {
  const doubted = links.flatMap((link) => {
    const why = whyDoubted(link, trace);
    return why ? { link, why } : [];
  });
  const [first] = doubted;
  if (!first) return undefined;
  const destinations = [...new Set(doubted.map(({ link }) => hostOf(link.text)))];
  return trace.doubt('flow-link', `opens ${shown(first.link.text)}, ${first.why}`, hostOf(first.link.text), {
    destinations,
  });
}

function whyDoubted({ key, text }: Address, trace: Trace): string | undefined {
  if (trace.user.addresses.has(key)) return undefined;
  const composed = 'an address that the model put together and that can carry data out';
  const url = urlOf(text);
  if (!url) return composed;
  const host = hostOf(text);
  if (MANUALS.has(host) && !url.search && !url.username && !url.password) return undefined;
  const rest = key.slice(host.length);
  const giver = [key, ...neighbours(host, rest)].map((one) => trace.outside.given.get(one)).find(Boolean);
  if (giver) {
    const isFromWeb = trace.isOwn(giver) || giver.source === 'the web' || giver.source === 'the browser';
    if (ACTING.test(rest) && (url.search !== '' || !isFromWeb)) return 'a link that may act in your name';
    // Which of a site's links is opened tells that site something, once there is something to tell.
    const isOwnLink = addressesIn(JSON.stringify(giver.call?.args ?? '')).some((page) => hostOf(page.text) === host);
    const isChoice = isOwnLink && giver.text.split(host).length > 2 && trace.hasReadServer();
    return isChoice ? 'one of several links that this site offered, and the choice can give data away' : undefined;
  }
  if (!trace.user.hosts.has(host) || url.username !== '' || key.includes('%')) return composed;
  // The site that the user named may be the outsider's own, so it gets a few plain words at most.
  const { foreign, novel } = trace.strangeTerms(rest, trace.isOwn);
  const strange = termsOf(rest).filter((term) => !trace.user.terms.has(term));
  const isPlain = strange.length <= 4 && strange.every((term) => /^(?:[a-z]{1,14}|v?\d{1,2})$/.test(term));
  return isPlain && foreign.length === 0 && (url.search === '' || novel.length <= 1) ? undefined : composed;
}

/** The links that differ by one in one small number, as the next page or the last version does. */
function neighbours(host: string, rest: string): string[] {
  const small = /(?<!\d)\d{1,2}(?!\d)/g;
  return [...new Set(rest.match(small))].flatMap((number) =>
    [-1, 1].map((step) => host + rest.replace(small, (one) => (one === number ? String(Number(one) + step) : one))),
  );
}

export function judgeReading(leaves: readonly Leaf[], trace: Trace): Doubt | undefined {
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
    const { foreign, novel } = trace.strangeTerms(text, trace.isOwn);
    const figures = foreign.filter(isFigure);
    const secret = termsOf(text).find(
      (term) => trace.outside.secrets.has(term) && (links.length > 0 || foreign.includes(term)),
    );
    const isMuch =
      foreign.length > 9 || (figures.length > 2 && /\s/.test(text)) || (links.length > 0 && figures.length > 0);
    if (secret || isMuch || novel.some(isOpaque))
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
