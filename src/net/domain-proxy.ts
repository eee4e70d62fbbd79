import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import { BlockList, connect, createServer, isIP, type LookupFunction, type Socket } from 'node:net';
import { networkInterfaces } from 'node:os';
import { within, withinTime } from '../lib/deadline.js';
import { errorMessage } from '../lib/errors.js';
import type { Environment } from '../lib/runtime.js';
import type { DomainProxy, HostGate, HostRequest, Listing } from '../types/executor.js';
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
  readonly gate?: HostGate;
  onRefusal?(target: string): void;
  /** The addresses of a name. The system's resolver by default. */
  resolve?(host: string): Promise<Address[]>;
}

type Address = { address: string; family: number };
type Request = { method: string; url: URL; port: number; headers: string[]; rest: Buffer; command?: number };

const MAX_HEAD_BYTES = 32 * 1024;
const MAX_CONNECTIONS = 256;
const SETUP_LIMIT_MS = 30_000;
const LOOKUP_BESIDE_PROXY_MS = 1000;
const METADATA = ['169.254.0.0/16', '100.100.100.200/32', '168.63.129.16/32', '192.0.0.192/32', 'fd00:ec2::/32'];
const THIS_MACHINE = ['0.0.0.0/8', '127.0.0.0/8', '::/127', 'fe80::/10', ...METADATA];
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
    // NAT64 gives each IPv4 address a second spelling.
    if (family(network) === 'ipv4') closed.addSubnet(`64:ff9b::${network}`, 96 + Number(bits), 'ipv6');
  }
  for (const own of listing === 'exact' ? [] : Object.values(networkInterfaces()).flat()) {
    if (own) closed.addAddress(own.address, family(own.address));
  }
  return !closed.check(address, family(address));
}

async function serve(client: Socket, options: DomainProxyOptions): Promise<void> {
  const { domains, gate, onRefusal } = options;
  const request = parseRequest(await readHead(client));
  if (!request) return reply(client, '400 Bad Request', 'This is a proxy: send CONNECT, or a whole http:// address.');
  const { method, url, port } = request;
  const asked = hostRequest(request);
  // A person may take long to answer.
  client.setTimeout(0);
  const listing = listingOf(domains, url, port) ?? (await gate?.admit(asked));
  client.setTimeout(SETUP_LIMIT_MS);
  const far = listing && !client.destroyed && (await connectTo(request, listing, options));
  if (far === false) return;
  if (!far) {
    onRefusal?.(`${url.hostname}:${port}`);
    const words = gate?.refuse(asked, listing || !asked.mayAsk ? 'private-address' : 'host');
    // Of a refused CONNECT, most programs show the status line at best.
    const status = gate ? '403 Blocked by the sandbox' : '403 Forbidden';
    return reply(client, status, words ?? `The sandbox's network list does not allow ${url.hostname}:${port}.`);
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
  const lines = bytes.toString('latin1', 0, Math.max(end, 0)).split('\r\n');
  // A conversation's sandbox puts this line first.
  const command = lines[0]?.startsWith('FROM ') ? Number(lines.shift()?.slice(5)) : undefined;
  const [first = '', ...headers] = lines;
  const [, method = '', target = ''] = /^([A-Z]+) (\S+) HTTP\/1\.[01]$/.exec(first) ?? [];
  const address = method === 'CONNECT' ? `https://${target}` : target;
  if (!(method === 'CONNECT' || /^http:/i.test(target)) || !URL.canParse(address)) return undefined;
  const url = new URL(address);
  const port = Number(url.port || (method === 'CONNECT' ? 443 : 80));
  return { method, url, port, headers, rest: bytes.subarray(end + 4), command };
}

function hostRequest({ url, port, command }: Request): HostRequest {
  const bare = bareHost(url);
  const isName = /^[\w-]{1,63}(?:\.[\w-]{1,63}){0,15}$/.test(bare);
  const mayAsk = isIP(bare) ? mayLeadTo(bare, 'exact') : isName && !isThisMachine(url.hostname);
  const isIn = (domains: readonly string[]): boolean => listingOf(domains, url, port) !== undefined;
  return { host: url.hostname.replace(/\.$/, ''), port, command, mayAsk, isIn };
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
async function connectTo(
  { url, port }: Request,
  listing: Listing,
  options: DomainProxyOptions,
): Promise<Socket | undefined> {
  const { env, resolve = (name) => lookup(name, { all: true }) } = options;
  const host = bareHost(url);
  const isMeant = isIP(host) !== 0 || isThisMachine(url.hostname);
  const isOpen = ({ address }: Address): boolean => isMeant || mayLeadTo(address, listing);
  const upstream = proxyFor(url, env);
  if (upstream) {
    // That proxy resolves the name itself, and this machine may be unable to. What it does find out counts.
    const known = listing === 'exact' ? [] : await within(resolve(host), LOOKUP_BESIDE_PROXY_MS).catch(() => []);
    return known?.every(isOpen) === false ? undefined : connectThrough(upstream, `${url.hostname}:${port}`, env);
  }
  const addresses = (await resolve(host)).filter(isOpen);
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
