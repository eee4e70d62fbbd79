// Fetches what a model names, through the address guard, and keeps secrets from leaving.
import { isIP } from 'node:net';
import { resolve } from 'node:path';
import { errorMessage, PosternError } from '../../lib/errors.js';
import { readTextIfPresent } from '../../lib/files.js';
import { expandTilde } from '../../lib/home.js';
import { oneLine } from '../../lib/text.js';
import { boundedBytes } from '../../net/body.js';
import { type GuardedNet, openGuardedNet } from '../../net/guard/index.js';
import { type AddressRules, blocklistOf } from '../../policy/addresses.js';
import type { ToolContext, ToolServices } from '../context.js';
import { badArguments } from '../define.js';
import { withDeadline } from './service.js';

const MAX_URL_CHARS = 8192;

/** The rules follow a reload. `alsoPrivate` is a tool's own `allow_private_urls`. */
export function guardedNet(services: ToolServices, alsoPrivate = (): boolean => false): GuardedNet {
  let loaded: { from: unknown; rules: AddressRules } | undefined;
  return openGuardedNet({
    env: services.config().env,
    async rules() {
      const from = services.config().settings.security.addresses;
      if (loaded?.from !== from) {
        const shared = await Promise.all(from.blocklistFiles.map((file) => readBlocklist(file, services)));
        loaded = { from, rules: { ...from, isBlocked: blocklistOf([from.blockedDomains, ...shared].flat()) } };
      }
      return { ...loaded.rules, allowPrivate: from.allowPrivate || alsoPrivate() };
    },
  });
}

async function readBlocklist(file: string, { home, expand }: ToolServices): Promise<string[]> {
  const path = resolve(home.root, expandTilde(await expand(file), home.userHome));
  const text = await readTextIfPresent(path).catch((cause: unknown) => {
    throw new PosternError(
      'address_refused',
      `No site is allowed while a blocklist cannot be read. ${errorMessage(cause)}`,
    );
  });
  if (text === undefined) {
    const reason = `No site is allowed while ${path} cannot be read. Check security.website_blocklist.shared_files.`;
    throw new PosternError('address_refused', reason);
  }
  return text.split(/[\r\n]+/).flatMap((line) => {
    const words = line.replace(/#.*/, '').trim().split(/\s+/);
    // In a hosts file, an address comes before the names.
    return words.length > 1 && isIP(words[0] ?? '') ? words.slice(1) : words;
  });
}

/** An address as a model gave it, where `example.com` means https. */
export function webAddress(given: string, context: ToolContext): URL {
  const text = given.trim();
  const whole = /^[a-z][a-z\d+.-]*:(?!\d+(?:[/?#]|$))|^[/\\]/i.test(text) ? text : `https://${text}`;
  if (text.length > MAX_URL_CHARS) throw badArguments(`An address can have ${MAX_URL_CHARS} characters at most.`);
  if (!/^https?:/i.test(whole) || !URL.canParse(whole)) {
    throw badArguments(`Not an http:// or https:// address: ${oneLine(text, 200)}`);
  }
  refuseSecrets(text, context);
  return new URL(whole);
}

export function refuseSecrets(text: string, { exactRedactor }: ToolContext): void {
  const unescaped = text.replace(/%([\da-f]{2})/gi, (_, hex: string) => String.fromCharCode(Number.parseInt(hex, 16)));
  if ([text, unescaped].every((form) => exactRedactor.redact(form) === form)) return;
  throw new PosternError('secret_refused', "That holds one of the user's secrets, so it was not sent.");
}

/** `url` is where the redirects ended, and `type` the whole Content-Type. */
export type Download = { url: string; type: string; bytes: Buffer };

const MAX_BYTES = 20 << 20;

/** Gets what a model asked for, through the address guard. */
export async function download(url: URL, accept: string, context: ToolContext): Promise<Download> {
  const net = guardedNet(context);
  const limit = { what: url.host, ms: context.config().settings.web.timeoutMs, setting: 'web.timeout' };
  try {
    return await withDeadline(limit, context.signal, context.clock, async (signal) => {
      const response = await net.fetch(url, { headers: { accept }, signal });
      if (!response.ok) throw new PosternError('http_error', `${url.host} answered HTTP ${response.status}.`);
      const bytes = await boundedBytes(response, MAX_BYTES, `${url.host} sent more than ${MAX_BYTES >> 20} MiB.`);
      return { url: response.url, type: response.headers.get('content-type') ?? '', bytes };
    });
  } finally {
    net.close();
  }
}
