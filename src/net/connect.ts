import { once } from 'node:events';
import { connect, isIP, type Socket } from 'node:net';
import { connect as secure } from 'node:tls';
import type { Environment } from '../lib/runtime.js';
import { requestFailure } from './failure.js';
import { connected, tunnel } from './guard/tunnel.js';
import { bareHost, proxyFor } from './proxy.js';
import { loadCertificates } from './tls.js';

/** See `Connect`. */
export async function openConnection(address: URL, env: Environment, signal: AbortSignal): Promise<Socket> {
  const url = new URL(address.href.replace(/^ws/, 'http'));
  const isSecure = url.protocol === 'https:';
  const [host, port] = [bareHost(url), Number(url.port) || (isSecure ? 443 : 80)];
  const { options } = await loadCertificates(env);
  let socket: Socket | undefined;
  signal.throwIfAborted();
  signal.addEventListener('abort', () => socket?.destroy(), { once: true });
  try {
    const proxy = proxyFor(url, env);
    socket = await (proxy
      ? tunnel(proxy, `${url.hostname}:${port}`, env, signal)
      : connected(connect({ host, port, signal })));
    // Whoever takes the socket over learns of a failure from its end.
    socket.on('error', () => {});
    signal.throwIfAborted();
    if (!isSecure) return socket;
    socket = secure({ ...options, socket, host, servername: isIP(host) ? undefined : host }).on('error', () => {});
    await once(socket, 'secureConnect', { signal });
    return socket;
  } catch (cause) {
    socket?.destroy();
    signal.throwIfAborted();
    throw requestFailure(cause, url, false);
  }
}
