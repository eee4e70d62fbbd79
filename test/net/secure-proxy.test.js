import { once } from 'node:events';
import { createServer } from 'node:https';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { describe, expect, onTestFinished, test } from 'vitest';
import { openDomainProxy } from '../../src/net/domain-proxy.js';
import { needsProgram } from '../support/needs.js';
import { scratch } from '../support/postern.js';
import { makeCertificates } from './certificates.js';
import { netFor } from './listen.js';

/** The variables for a proxy that is reached over TLS, at an address, under a private CA. It answers everything itself. */
async function secureProxy() {
  const certificates = makeCertificates(scratch());
  const server = createServer(certificates.server, (_request, response) => response.end('from the proxy'));
  server.on('connect', (_request, socket) => socket.on('error', () => {}).end('HTTP/1.1 200 OK\r\n\r\nfrom the proxy'));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return { ALL_PROXY: `https://127.0.0.1:${server.address().port}`, SSL_CERT_FILE: certificates.path('ca.pem') };
}

describe.runIf(needsProgram('a proxy behind TLS', 'openssl'))('a proxy behind TLS', () => {
  test('takes a plain request, and its certificate is held against its own name', async () => {
    const response = await netFor(await secureProxy()).fetch('http://a.test/');
    expect(await response.text()).toBe('from the proxy');
  });

  test("carries a sandbox's connections", async () => {
    const { port, close } = await openDomainProxy({ domains: ['a.test'], env: await secureProxy() });
    onTestFinished(close);
    const socket = connect(port, '127.0.0.1');
    socket.write('CONNECT a.test:443 HTTP/1.1\r\n\r\n');
    expect(await text(socket)).toMatch(/^HTTP\/1.1 200.*from the proxy$/s);
  });
});
