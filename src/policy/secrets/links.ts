// Signed links, whose tokens open one thing for a while and are meant to be handed on.
import type { Span } from './values.js';

const LINK_WITH_QUERY = /https?:\\?\/\\?\/((?:[^\s"'<>?:]|:(?![\\/])){1,2048})\?([^\s"'<>]{1,8192})/g;
const PARAMETER = /(?<=^|&|&amp;|\\u0026)([\w-]{1,64})=((?:[^&\\]|\\\/)*)/g;
const SIGNATURE = /^(?:x-\w+-)?(?:signature|sig|hmac)$/i;
const PART_OF_SIGNATURE = /^(?:x-\w+-[\w-]+|\w*accesskeyid|signature|sig|policy|key-pair-id|security-token|sk\w+)$/i;
const LINK_TOKEN = /^(?:token|jwt|tempauth|authkey|rlkey|resourcekey|key)$/i;
const DOWNLOAD =
  /\/.*(?:\.(?!json$|php$|aspx?$|jsp$|cgi$|xml$)[a-z]\w{1,4}$)|\/(?:downloads?|dl|sign|signed|attachments?|exports?|shared?)(?:\\?\/|\.|$)/i;

/** The values in signed links that the link needs. An account's own key, such as `api_key` or `access_token`, is not one. */
export function findLinkTokens(text: string): Span[] {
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
