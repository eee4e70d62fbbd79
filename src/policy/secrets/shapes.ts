// Finds secrets by their shape, and tells them from the tokens of signed links.
import { isStockValue } from '../../lib/secret-values.js';
import { findAssignments, findVariables } from './assignments.js';
import type { Span } from './values.js';

/** Tokens that their issuers mark with a prefix. An open-ended count such as `{16,}` overflows the engine's stack. */
const PREFIXED = new RegExp(
  [
    /gh[pousr]_[A-Za-z0-9]{16,8192}/,
    /github_pat_\w{20,8192}/,
    /glpat-[\w-]{20,8192}/,
    /sk-[\w-]{16,8192}/,
    /[sr]k_(?:live|test)_[A-Za-z0-9]{16,8192}/,
    /(?:whsec|gsk|hf|npm|ntn|sbp|dop_v1|lin_api|shpat|r8)_[A-Za-z0-9]{30,8192}/,
    /(?:xai|pplx|tvly(?:-dev)?)-[A-Za-z0-9]{30,8192}/,
    /(?:xox[abeprs]|xapp)-\d[A-Za-z0-9-]{9,8192}/,
    /A[KS]IA[A-Z0-9]{16}\b/,
    /AIza[\w-]{35,8192}/,
    /(?:ya29\.|GOCSPX-|pypi-AgE|AGE-SECRET-KEY-)[\w-]{20,8192}/,
    /SG\.[\w-]{22}\.[\w-]{43}/,
    /eyJ[\w-]{8,8192}(?:\.eyJ[\w-]{4,8192}\.[\w-]*)?/,
  ]
    .map(({ source }) => source)
    .join('|'),
  'g',
);

/** Shapes whose last group is the secret, and ends the match. */
const IN_CONTEXT = [
  /:\/\/[^\s:/@"'\\]{0,128}:([^\s/"'\\]{1,256})(?=@[\w[])/g,
  /hooks\.slack\.com\/services\/(T\w{6,14}\/B\w{6,14}\/\w{20,8192})/g,
  /discord(?:app)?\.com\/api\/webhooks\/\d{1,24}\/([\w-]{40,8192})/g,
  /:(?<=\d{8}:)(AA[\w-]{32,8192})/g,
];
const AUTHORIZATION =
  /(authorization\\?["']?[:=] ?\\?["']?(?:basic|token|bot|bearer)|bearer) {1,3}([\w.~+/-]{6,8192}=*)/gi;
const PLACEHOLDER = /^(?:[$<{%[*]|(?:pass(?:word)?|secret|redacted|x+)$)/i;
const KEY_OPENING = /-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----/g;
const LONGEST_KEY = 16_384;

/** Where the text has the shape of a secret. A span never takes in a quote, so masked JSON stays JSON. */
export function findShapes(text: string): Span[] {
  // Parsed JSON comes as many short words and numbers, and every shape but two has one of these marks.
  if (!/[-_:=. ]|A[KS]IA|AIza/.test(text)) return [];
  const spans = findAssignments(text).concat(findVariables(text));
  const issued: Span[] = [];
  for (const { 0: token, index } of text.matchAll(PREFIXED)) {
    if (!startsWord(text, index) || !isToken(token)) continue;
    // Of the marked tokens, only these two kinds are ever a part of a signed link.
    (/^(?:eyJ|A[KS]IA)/.test(token) ? spans : issued).push([index, index + token.length]);
  }
  for (const pattern of IN_CONTEXT) {
    for (const { 0: whole, 1: secret = '', index } of text.matchAll(pattern)) {
      if (!PLACEHOLDER.test(secret)) spans.push([index + whole.length - secret.length, index + whole.length]);
    }
  }
  for (const { 0: whole, 1: lead = '', 2: secret = '', index } of text.matchAll(AUTHORIZATION)) {
    // "Bearer authentication" and "Bearer YOUR_TOKEN" are prose.
    const prose = /^(?:[A-Z_]+|[A-Z]?[a-z]+(?:-[a-z]+)?)\.?$/.test(secret);
    const inHeader = lead.length > 'bearer'.length && !/token|key|auth/i.test(secret);
    if (!prose || inHeader) spans.push([index + whole.length - secret.length, index + whole.length]);
  }
  const secrets = spans.filter(([start, end]) => isWorthMasking(text.slice(start, end)));
  return outside(secrets, secrets.length > 0 ? findLinkTokens(text) : []).concat(issued, findPrivateKeys(text));
}

/** A mask inside another could not be turned back. */
function isWorthMasking(value: string): boolean {
  return !isStockValue(value) && !/\[REDACTED-[0-9a-f]{8}\]/.test(value);
}

/** The spans that start in none of `kept`, which are in order. */
function outside(spans: Span[], kept: readonly Span[]): Span[] {
  let next = 0;
  return spans
    .sort((a, b) => a[0] - b[0])
    .filter(([start]) => {
      while ((kept[next]?.[1] ?? Infinity) <= start) next++;
      return start < (kept[next]?.[0] ?? Infinity);
    });
}

/** After a break between words, which in JSON or a URL may be spelt `\n` or `%20`. */
function startsWord(text: string, at: number): boolean {
  return (
    !/[A-Za-z0-9]/.test(text.charAt(at - 1)) || /(?:\\[nrt]|%[0-9A-F]{2})$/.test(text.slice(Math.max(0, at - 3), at))
  );
}

/** Encoded JSON that is no JWT is usually a cursor, and `sk-` also starts CSS classes and Slovak file names. */
function isToken(token: string): boolean {
  if (token.startsWith('eyJ')) return token.includes('.');
  return !token.startsWith('sk-') || /[0-9A-Z]|[a-z]{16}/.test(token);
}

/** The body of a key, also where its end was cut off. Code that merely names the opening line has no body. */
function findPrivateKeys(text: string): Span[] {
  const spans: Span[] = [];
  for (const { 0: opening, index } of text.matchAll(KEY_OPENING)) {
    const start = index + opening.length;
    const [body = ''] = /^(?:[\w\s+/=:,.|]|-(?!-)|\\+[nr/])*/.exec(text.slice(start, start + LONGEST_KEY)) ?? [];
    if (/[A-Za-z0-9+/]{20}/.test(body)) spans.push([start, start + body.length]);
  }
  return spans;
}

// Signed links, whose tokens open one thing for a while and are meant to be handed on.

const LINK_WITH_QUERY = /https?:\\?\/\\?\/((?:[^\s"'<>?:]|:(?![\\/])){1,2048})\?([^\s"'<>]{1,8192})/g;
const PARAMETER = /(?<=^|&|&amp;|\\u0026)([\w-]{1,64})=((?:[^&\\]|\\\/)*)/g;
const SIGNATURE = /^(?:x-\w+-)?(?:signature|sig|hmac)$/i;
const PART_OF_SIGNATURE = /^(?:x-\w+-[\w-]+|\w*accesskeyid|signature|sig|policy|key-pair-id|security-token|sk\w+)$/i;
const LINK_TOKEN = /^(?:token|jwt|tempauth|authkey|rlkey|resourcekey|key)$/i;
const DOWNLOAD =
  /\/.*(?:\.(?!json$|php$|aspx?$|jsp$|cgi$|xml$)[a-z]\w{1,4}$)|\/(?:downloads?|dl|sign|signed|attachments?|exports?|shared?)(?:\\?\/|\.|$)/i;

/** The values in signed links that the link needs. An account's own key, such as `api_key` or `access_token`, is not one. */
function findLinkTokens(text: string): Span[] {
  const spans: Span[] = [];
  if (!text.includes('?')) return spans;
  for (const { 0: link, 1: path = '', 2: query = '', index } of text.matchAll(LINK_WITH_QUERY)) {
    const parameters = [...query.matchAll(PARAMETER)];
    const signed = parameters.some(([, name = '']) => SIGNATURE.test(name));
    const download =
      signed || DOWNLOAD.test(path) || parameters.some(([, name = '']) => /^exp(?:ires|iry)?$/i.test(name));
    for (const { 0: whole, 1: name = '', 2: value = '', index: at } of parameters) {
      const needed =
        (signed && PART_OF_SIGNATURE.test(name)) || (download && LINK_TOKEN.test(name) && (signed || name !== 'key'));
      const end = index + link.length - query.length + at + whole.length;
      if (needed) spans.push([end - value.length, end]);
    }
  }
  return spans;
}

/** A link that AWS signed names the signer's key by its id, which may also stand in the environment. */
export function isSignersId(text: string, [start, end]: Span): boolean {
  return (
    end - start === 20 &&
    /(?:X-Amz-Credential|AWSAccessKeyId)=A[KS]IA$/i.test(text.slice(Math.max(0, start - 20), start + 4))
  );
}
