// Whether a secret that a server showed is going back to where it was. One server can reach many files, records and people.
import { type JsonObject, mapStrings } from '../../lib/json.js';
import { wordSet, wordsOf } from '../words.js';

/** What a call is about, as far as the names of its arguments tell. `ids` holds the values of each such argument. */
export type Address = { files: readonly string[]; hosts: readonly string[]; ids: Record<string, string> };

/** Where a value stands in a text. `link` is the URL around it, with the value left out. */
export type Spot = { field: string; name: string; whole: boolean; link: string };

type Position = { address: Address; spot: Spot };

const FILE = wordSet('path paths file files filename filepath uri source destination');
const ID = wordSet(`
  id ids uuid number name key slug title url repo repository owner project namespace bucket table collection database
  channel to recipient page`);
const RUN = wordSet('command commands cmd script code sql query statement expression function argv');
const SENT = wordSet('message text body comment content contents description note prompt subject title summary q');
const CREDENTIAL =
  /(?:token|secret|password|passphrase|credentials?|authorization|auth|jwt|session|(?:api|access)key)$/;
const LONGEST_LINK = 2048;

export function addressOf(args: JsonObject): Address {
  const files = new Set<string>();
  const hosts = new Set<string>();
  const ids: Record<string, string> = {};
  for (const [field, value] of Object.entries(args)) {
    if (ID.has(lastWord(field)) && !isCredential(field)) ids[field] = JSON.stringify(value);
  }
  mapStrings(args, (text, field) => {
    const host = /^https?:\/\/([^\s/?#]+)\S*$/.exec(text)?.[1];
    if (host) hosts.add(host);
    else if (FILE.has(lastWord(field))) files.add(text.replace(/^(?:file:\/\/|\.\/)/, ''));
    return text;
  });
  return { files: [...files], hosts: [...hosts], ids };
}

export function spotOf(text: string, field: string, start: number, length: number): Spot {
  const before = text.slice(Math.max(0, start - LONGEST_LINK), start);
  const after = text.slice(start + length, start + length + LONGEST_LINK);
  const whole = after === '' && /^(?:(?:bearer|basic|token) )?$/i.test(before);
  const word = before.split(/[\s"'<>()]/).at(-1) ?? '';
  const opening = word.search(/https?:\/\//);
  const link = opening < 0 ? '' : `${word.slice(opening)} ${after.split(/[\s"'<>()]/, 1)[0]}`;
  return { field, name: whole ? field : nameBefore(text, start), whole, link };
}

/** The name that a value at this index is given to, as in `name: value`, `"name": "value"` and `Bearer value`. */
export function nameBefore(text: string, at: number): string {
  const before = text.slice(Math.max(0, at - 80), at).replace(/\\[nrt]/g, '\n');
  return /([\w-]+)(?:[\\"' ]*[:=][\\"' ]*|(?<=Bearer) )$/.exec(before)?.[1] ?? '';
}

/** `isOwn` is for a secret of postern's own, which returns only to the very file or record that held it. */
export function mayReturn(from: Position, to: Position, isOwn: boolean): boolean {
  const { field, name, whole, link } = to.spot;
  if (RUN.has(lastWord(field))) return false;
  const shared = Object.keys(to.address.ids).filter((key) => Object.hasOwn(from.address.ids, key));
  const sameIds = shared.every((key) => to.address.ids[key] === from.address.ids[key]);
  const { files } = to.address;
  if (from.address.files.length > 0) {
    return sameIds && files.length > 0 && files.every((file) => from.address.files.includes(file));
  }
  if (link && link !== from.spot.link) return false;
  const sameHosts = to.address.hosts.every((host) => from.address.hosts.includes(host));
  // A link that the server gave, or a token that it issued, is for use in its other calls.
  if (!isOwn && (link ? /^(?:url|uri|link|href)$/.test(lastWord(field)) : whole && isCredential(field) && sameHosts))
    return true;
  if (files.length > 0 || !sameIds) return false;
  if (shared.length > 0) return !isOwn || name === from.spot.name;
  if (isOwn || !sameHosts) return false;
  const elsewhere = Object.keys(to.address.ids).length > 0 && SENT.has(lastWord(field));
  return whole ? !SENT.has(lastWord(field)) : name !== '' && name === from.spot.name && !elsewhere;
}

function lastWord(field: string): string {
  return wordsOf(field).at(-1) ?? '';
}

function isCredential(field: string): boolean {
  return CREDENTIAL.test(wordsOf(field).join(''));
}
