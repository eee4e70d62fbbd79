import { randomUUID, timingSafeEqual } from 'node:crypto';
import { once, setMaxListeners } from 'node:events';
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { type Duplex, pipeline } from 'node:stream';
import type { PosternError } from '../../lib/errors.js';
import { requestFailure } from '../failure.js';
import type { GuardedNet } from './index.js';

/** An HTTP proxy on loopback that connects only to where the guard allows. The login keeps other users out. */
export interface Filter {
  readonly proxy: { readonly server: string; readonly username: string; readonly password: string };
  close(): void;
}

type OnFailure = (url: URL, error: PosternError) => void;

const MAX_CONNECTIONS = 256;
const CHALLENGE = 'Basic realm="postern"';
const OWN_HEADERS = ['proxy-authorization', 'proxy-connection', 'connection', 'keep-alive'];

export async function openFilter(net: GuardedNet, onFailure: OnFailure): Promise<Filter> {
  const [username, password] = ['postern', randomUUID()];
  const login = Buffer.from(`Basic ${btoa(`${username}:${password}`)}`);
  const isOurs = ({ headers }: IncomingMessage): boolean => {
    const given = Buffer.from(headers['proxy-authorization'] ?? '');
    return given.length === login.length && timingSafeEqual(given, login);
  };
  const closed = new AbortController();
  setMaxListeners(0, closed.signal);
  const serve = (address: string, client: Duplex, work: (url: URL) => Promise<void>): void => {
    if (!URL.canParse(address) || !/^https?:/.test(address)) return void client.destroy();
    const url = new URL(address);
    work(url).catch((cause: unknown) => {
      if (!client.destroyed) onFailure(url, requestFailure(cause, url, false));
      client.destroy();
    });
  };

  const server = process.getBuiltinModule('node:http').createServer((request, response) => {
    if (isOurs(request)) serve(request.url ?? '', request.socket, (url) => forward(net, url, request, response));
    else response.writeHead(407, { 'proxy-authenticate': CHALLENGE }).end();
  });
  server.on('connect', (request, client, head) => {
    client.on('error', () => client.destroy());
    if (!isOurs(request)) return void client.end(`HTTP/1.1 407 Login\r\nproxy-authenticate: ${CHALLENGE}\r\n\r\n`);
    serve(`https://${request.url}`, client, async (url) => {
      const remote = await net.connect(url, closed.signal);
      client.write('HTTP/1.1 200 OK\r\n\r\n');
      remote.write(head);
      pipeline(client, remote, client, () => remote.destroy());
    });
  });
  server.maxConnections = MAX_CONNECTIONS;
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    proxy: { server: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, username, password },
    close(): void {
      closed.abort();
      server.close().closeAllConnections();
    },
  };
}

async function forward(net: GuardedNet, url: URL, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const passed = Object.entries(request.headers).filter(([name]) => !OWN_HEADERS.includes(name));
  const headers = Object.fromEntries(passed.map(([name, value]) => [name, String(value)]));
  const outgoing = await net.start(url, { method: request.method, headers });
  const reply = await new Promise<IncomingMessage>((resolve, reject) => {
    outgoing.on('response', resolve).on('error', reject);
    response.on('close', () => response.writableFinished || outgoing.destroy());
    request.pipe(outgoing);
  });
  response.writeHead(reply.statusCode ?? 502, reply.rawHeaders);
  pipeline(reply, response, () => {});
}
