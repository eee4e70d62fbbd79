import { once } from 'node:events';
import { connect } from 'node:net';
import { createServer } from 'node:tls';
import { describe, expect, onTestFinished, test } from 'vitest';
import { makeCertificates } from '../../net/certificates.js';
import { proxyTo } from '../../net/listen.js';
import { needsProgram } from '../../support/needs.js';
import { scratch, until } from '../../support/postern.js';
import { rig } from './rig.js';

describe.runIf(needsProgram('Sockets over TLS', 'openssl')).each(['discord', 'slack'])('the socket of %s', (name) => {
  /** The API hands out an address that only the proxy can reach, where TLS ends in front of the stand-in. */
  async function behindProxy({ trusted = true, admitted = true }) {
    const certificates = makeCertificates(scratch());
    const front = createServer(certificates.server, (socket) => {
      const inner = connect(new URL(made.chat.url).port, '127.0.0.1');
      for (const end of [socket, inner]) end.on('error', () => {});
      socket.pipe(inner).pipe(socket);
    });
    await once(front.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void front.close());
    const proxy = await proxyTo(admitted ? front.address().port : undefined);
    const netEnv = { HTTPS_PROXY: proxy.url, ...(trusted && { SSL_CERT_FILE: certificates.path('ca.pem') }) };
    const made = await rig(name, { netEnv, socketUrl: 'wss://mcp.test' });
    return { ...made, proxy };
  }

  test('goes through HTTPS_PROXY, trusts SSL_CERT_FILE, and is closed at the end', async () => {
    const { chat, ada, dm, proxy, listen } = await behindProxy({});
    const run = await listen();
    chat.say(dm, ada, 'hello');
    expect(await run.heard(1)).toMatchObject([{ text: 'hello' }]);
    expect(proxy.seen).toMatchObject([{ method: 'CONNECT', url: 'mcp.test:443' }]);
    await run.stop();
    await until(() => !chat.connected());
  });

  test.each([
    [{ trusted: false }, 'set SSL_CERT_FILE'],
    [{ admitted: false }, 'the proxy answered HTTP 407'],
  ])('says what is in the way with %j', async (how, reason) => {
    const { chat, start } = await behindProxy(how);
    expect((await start().reaches('retrying')).reason).toContain(reason);
    expect(chat.connected()).toBe(false);
  });
});

describe("Discord's gateway", () => {
  const opening = (chat) => chat.frames.flatMap(({ op }) => ({ 2: 'identify', 6: 'resume' })[op] ?? []);

  test('gets a heartbeat with the last sequence number when it asks for one', async () => {
    const { chat, ada, dm, listen } = await rig('discord');
    const run = await listen();
    chat.say(dm, ada, 'third event');
    await run.heard(1);
    chat.tell({ op: 1 });
    await until(() => chat.frames.some(({ op, d }) => op === 1 && d === 3));
  });

  test('is left, and its session resumed, when a heartbeat gets no answer', async () => {
    const { chat, start, retry } = await rig('discord');
    chat.ignoreHeartbeatsOnce(300);
    const run = start();
    expect((await run.reaches('retrying')).reason).toContain('no answer to a heartbeat');
    expect(chat.frames.filter(({ op }) => op === 1)).toHaveLength(1);
    await retry();
    await run.reaches('connected');
    expect(opening(chat)).toEqual(['identify', 'resume']);
  });

  test.each([
    ['resume', { op: 7 }],
    ['resume', { op: 9, d: true }],
    ['identify', { op: 9, d: false }],
    ['resume', 4000],
    ['resume', 4008],
    ['identify', 4007],
    ['identify', 4009],
  ])('is answered with a %s after %j', async (next, cause) => {
    const { chat, listen, retry } = await rig('discord');
    const run = await listen();
    if (typeof cause === 'number') chat.drop(cause);
    else chat.tell(cause);
    await retry();
    await run.reaches('connected');
    expect(opening(chat)).toEqual(['identify', next]);
  });
});
