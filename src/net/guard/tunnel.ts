import { once } from 'node:events';
import type { Socket } from 'node:net';
import type { Environment } from '../../lib/runtime.js';
import { bareHost, serverNameOf } from '../proxy.js';
import { basicLogin } from '../routes.js';
import { loadCertificates } from '../tls.js';

export async function connected(socket: Socket): Promise<Socket> {
  await once(socket, 'connect');
  return socket;
}

/** A connection to `target`, which is `host:port`, through the owner's proxy. */
export async function tunnel(proxy: URL, target: string, env: Environment, signal: AbortSignal): Promise<Socket> {
  const request = process.getBuiltinModule(proxy.protocol === 'https:' ? 'node:https' : 'node:http').request({
    hostname: bareHost(proxy),
    port: proxy.port,
    method: 'CONNECT',
    path: target,
    headers: { host: target, ...(proxy.username && { 'proxy-authorization': basicLogin(proxy) }) },
    servername: serverNameOf(proxy),
    ca: (await loadCertificates(env)).authorities,
    agent: false,
    signal,
  });
  return new Promise((resolve, reject) => {
    request.on('error', reject);
    request.on('connect', ({ statusCode }, socket, head) => {
      if (statusCode === 200) {
        socket.unshift(head);
        return resolve(socket);
      }
      socket.destroy();
      reject(new Error(`the proxy answered HTTP ${statusCode}`));
    });
    request.end();
  });
}
