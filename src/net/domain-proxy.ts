import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import { BlockList, connect, createServer, isIP, type LookupFunction, type Socket } from 'node:net';
import { withinTime } from '../lib/deadline.js';
import { errorMessage } from '../lib/errors.js';
import type { Environment } from '../lib/runtime.js';
import type { DomainProxy } from '../types/executor.js';
import { connected, tunnel } from './guard/tunnel.js';
import { isThisMachine } from './hosts.js';
import { bareHost, proxyFor } from './proxy.js';

export interface DomainProxyOptions {
  /** `host`, `*.host` or `*`, each for ports 80 and 443 unless it has a `:port`. */
  readonly domains: readonly string[];
  /** Where to listen. Without it, on a free port of loopback. */
  readonly socketPath?: string;
  /** For the owner's own proxy, through which this one then goes. */
  readonly env: Environment;
  onRefusal?(target: string): void;
}

/** How a host is listed. A name that was given in full may be one in the owner's own network. */
export type Listing = 'exact' | 'wildcard';

type Request = { method: string; url: URL; port: number; headers: string[]; rest: Buffer };

const MAX_HEAD_BYTES = 32 * 1024;
const MAX_CONNECTIONS = 256;
const SETUP_LIMIT_MS = 30_000;
const THIS_MACHINE = ['0.0.0.0/8', '127.0.0.0/8', '169.254.0.0/16', '::/127', 'fe80::/10'];
const PRIVATE = ['10.0.0.0/8', '100.64.0.0/10', '172.16.0.0/12', '192.168.0.0/16', 'fc00::/7'];

/** An HTTP proxy that connects to the listed hosts and to nothing else. Each connection serves one host. */
export async function openDomainProxy(options: DomainProxyOptions): Promise<DomainProxy> {
  const clients = new Set<Socket>();
  const server = createServer({ allowHalfOpen: true }, (client) => {
    clients.add(client);
    client.on('error', () => {}).once('close', () => clients.delete(client));
    client.setTimeout(SETUP_LIMIT_MS, () => client.destroy());
    serve(client, options).catch((error) => reply(client, '502 Bad Gateway', errorMessage(error)));
  });
  server.maxConnections = MAX_CONNECTIONS;
  await once(
    server.listen(options.socketPath ? { path: options.socketPath } : { host: '127.0.0.1', port: 0 }),
    'listening',
  );
  const address = server.unref().address();
  return {
    port: typeof address === 'object' ? address?.port : undefined,
    async close() {
      server.close();
      for (const client of clients) client.destroy();
    },
  };
}

export function listingOf(domains: readonly string[], url: URL, port: number): Listing | undefined {
  const host = url.hostname.replace(/\.$/, '');
  const names = domains.flatMap((domain) => {
    const [, name = domain, listedPort] = /^(.*):(\d+)$/.exec(domain) ?? [];
    return (listedPort ? [Number(listedPort)] : [80, 443]).includes(port) ? [name] : [];
  });
  if (names.includes(host)) return 'exact';
  const isCovered = names.some((name) => name.startsWith('*') && host.endsWith(name.slice(1)));
  return isCovered && !isIP(bareHost(url)) && !isThisMachine(url.hostname) ? 'wildcard' : undefined;
}

/** Whoever owns a listed name can point it anywhere, so where it leads is checked too. */
export function mayLeadTo(address: string, listing: Listing): boolean {
  const family = (ip: string): 'ipv4' | 'ipv6' => (ip.includes(':') ? 'ipv6' : 'ipv4');
  const closed = new BlockList();
  for (const range of listing === 'exact' ? THIS_MACHINE : [...THIS_MACHINE, ...PRIVATE]) {
    const [network = '', bits] = range.split('/');
    closed.addSubnet(network, Number(bits), family(network));
  }
  return !closed.check(address, family(address));
}

async function serve(client: Socket, { domains, env, onRefusal }: DomainProxyOptions): Promise<void> {
  const request = parseRequest(await readHead(client));
  if (!request) return reply(client, '400 Bad Request', 'This is a proxy: send CONNECT, or a whole http:// address.');
  const { method, url, port } = request;
  const listing = listingOf(domains, url, port);
  const upstream = listing && proxyFor(url, env);
  const far =
    listing &&
    (upstream
      ? await connectThrough(upstream, `${url.hostname}:${port}`, env)
      : await connectDirectly(url, port, listing));
  if (!far) {
    onRefusal?.(`${url.hostname}:${port}`);
    return reply(client, '403 Forbidden', `The sandbox's network list does not allow ${url.hostname}:${port}.`);
  }
  far.on('error', () => client.destroy());
  if (client.destroyed) return void far.destroy();
  client.setTimeout(0).once('close', () => far.destroy());
  if (method === 'CONNECT') client.write('HTTP/1.1 200 Connection established\r\n\r\n');
  else far.write(headFor(request), 'latin1');
  far.write(request.rest);
  client.pipe(far).pipe(client);
}

function readHead(client: Socket): Promise<Buffer> {
  return new Promise((resolve) => {
    let bytes = Buffer.alloc(0);
    const take = (chunk: Buffer): void => {
      bytes = Buffer.concat([bytes, chunk]);
      if (!bytes.includes('\r\n\r\n') && bytes.length < MAX_HEAD_BYTES) return;
      client.off('data', take).pause();
      resolve(bytes);
    };
    client
      .on('data', take)
      .once('end', () => resolve(bytes))
      .once('close', () => resolve(bytes));
  });
}

function parseRequest(bytes: Buffer): Request | undefined {
  const end = bytes.indexOf('\r\n\r\n');
  const [first = '', ...headers] = bytes.toString('latin1', 0, Math.max(end, 0)).split('\r\n');
  const [, method = '', target = ''] = /^([A-Z]+) (\S+) HTTP\/1\.[01]$/.exec(first) ?? [];
  const address = method === 'CONNECT' ? `https://${target}` : target;
  if (!(method === 'CONNECT' || /^http:/i.test(target)) || !URL.canParse(address)) return undefined;
  const url = new URL(address);
  const port = Number(url.port || (method === 'CONNECT' ? 443 : 80));
  return { method, url, port, headers, rest: bytes.subarray(end + 4) };
}

function headFor({ method, url, headers }: Request): string {
  const kept = headers.filter((header) => !/^(?:proxy-[\w-]+|connection|host)\s*:/i.test(header));
  return [
    `${method} ${url.pathname}${url.search} HTTP/1.1`,
    `Host: ${url.host}`,
    ...kept,
    'Connection: close',
    '',
    '',
  ].join('\r\n');
}

/** To the very addresses that were checked. Undefined where the name leads to none that is allowed. */
async function connectDirectly(url: URL, port: number, listing: Listing): Promise<Socket | undefined> {
  const host = bareHost(url);
  const isMeant = isIP(host) !== 0 || isThisMachine(url.hostname);
  const found = await lookup(host, { all: true });
  const addresses = found.filter(({ address }) => isMeant || mayLeadTo(address, listing));
  if (addresses.length === 0) return undefined;
  const checked: LookupFunction = (_name, _options, done) => done(null, addresses);
  const socket = connect({ host, port, allowHalfOpen: true, autoSelectFamily: true, lookup: checked });
  socket.on('error', () => {}).setTimeout(SETUP_LIMIT_MS, () => socket.destroy(new Error('The connection timed out.')));
  return (await connected(socket)).setTimeout(0);
}

/** Also for plain HTTP: handed that, the owner's proxy would take a second request on the connection to any host. */
function connectThrough(proxy: URL, target: string, env: Environment): Promise<Socket> {
  return withinTime({ ms: SETUP_LIMIT_MS }, (signal) => tunnel(proxy, target, env, signal)).catch((cause: unknown) => {
    throw new Error(`Your proxy would not connect to ${target}: ${errorMessage(cause)}`, { cause });
  });
}

function reply(client: Socket, status: string, text: string): void {
  const head = `HTTP/1.1 ${status}\r\nContent-Length: ${Buffer.byteLength(text) + 1}\r\nConnection: close`;
  client.resume().end(`${head}\r\n\r\n${text}\n`);
}
