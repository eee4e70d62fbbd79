import { BlockList, isIP } from 'node:net';
import { PosternError } from '../lib/errors.js';
import type { Environment } from '../lib/runtime.js';
import { isThisMachine } from './hosts.js';

/** Without the brackets of an IPv6 address or the dot that may end a name. */
export function bareHost(url: URL): string {
  return url.hostname.replace(/^\[|\]$|\.$/g, '');
}

/** For TLS to a proxy. Node would take the name from the Host header, which is the target's, and refuses an address. */
export function serverNameOf(proxy: URL): string {
  return isIP(bareHost(proxy)) ? '' : bareHost(proxy);
}

/** The proxy that the environment names for `url`. Loopback always goes direct. */
export function proxyFor(url: URL, env: Environment): URL | undefined {
  const names = [`${url.protocol.slice(0, -1)}_proxy`, 'all_proxy'].flatMap((name) => [name, name.toUpperCase()]);
  const name = names.find((candidate) => env[candidate]?.trim());
  if (name === undefined || isThisMachine(url.hostname)) return undefined;
  const exceptions = (env.no_proxy || env.NO_PROXY || '').toLowerCase().split(/[\s,]+/);
  if (exceptions.some((exception) => covers(exception, url))) return undefined;

  const value = env[name]?.trim() ?? '';
  const address = value.includes('://') ? value : `http://${value}`;
  if (/^https?:/i.test(address) && URL.canParse(address)) return new URL(address);
  // The value may hold a password, so it is not shown.
  throw new PosternError('bad_proxy', `${name} is not an http:// or https:// address. Correct it or unset it.`);
}

/** One entry of NO_PROXY: `*`, a domain with its subdomains, an address or a range, the first three with a port. */
function covers(exception: string, url: URL): boolean {
  if (exception === '*') return true;
  const host = bareHost(url);
  if (exception.includes('/')) return inRange(exception, host);
  const [, name = exception, port] = exception.match(/^(\[.*\]|[^:]*):(\d+)$/) ?? [];
  if (port !== undefined && port !== (url.port || (url.protocol === 'https:' ? '443' : '80'))) return false;
  const domain = name.replace(/^\*?\.|^\[|\]$|\.$/g, '');
  return domain !== '' && (host === domain || (!isIP(host) && host.endsWith(`.${domain}`)));
}

function inRange(range: string, host: string): boolean {
  const [, network = '', bits = ''] = range.match(/^(.+)\/(\d+)$/) ?? [];
  const version = isIP(network);
  if (version === 0 || version !== isIP(host) || Number(bits) > (version === 4 ? 32 : 128)) return false;
  const family = version === 4 ? 'ipv4' : 'ipv6';
  const list = new BlockList();
  list.addSubnet(network, Number(bits), family);
  return list.check(host, family);
}
