import { describe, expect, test } from 'vitest';
import { mayLeadTo, openDomainProxy } from '../../src/net/domain-proxy.js';
import { writeTree } from '../support/postern.js';
import { listener, machine } from './backends.js';
import { canRun, conversation } from './native-support.js';

/** The user's own proxy stands for the internet, so nothing leaves this machine. Names resolve by `addresses` alone. */
async function online(answer, { addresses = {}, files = {}, sandbox, direct = false } = {}) {
  const upstream = await listener();
  const [tunnels, questions, around] = [[], [], machine()];
  upstream.server.on('connect', (request, socket) => {
    tunnels.push(request.url);
    socket.on('error', () => {}).write('HTTP/1.1 200 OK\r\n\r\n');
    socket.once('data', () => socket.end('HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nfar'));
  });
  writeTree(around.knownPaths.userHome, files);
  const env = direct ? {} : { ALL_PROXY: upstream.url };
  const resolve = async (host) => (addresses[host] ? [{ address: addresses[host], family: 4 }] : []);
  const openProxy = (domains, socketPath, gate) => openDomainProxy({ domains, socketPath, gate, env, resolve });
  const askHost = answer && (async (question) => questions.push(question) && answer(question));
  return { ...(await conversation({ ...around, openProxy, askHost }, sandbox)), tunnels, questions };
}

describe.skipIf(!canRun)("a conversation's network", () => {
  test.each([
    ['command', 2],
    ['conversation', 1],
  ])('a yes for the %s asks %i times in two commands', async (answer, times) => {
    const { out, questions } = await online(() => answer);
    expect(await out('curl -s http://a.test/ & curl -sp http://a.test/; wait')).toBe('farfar');
    expect(await out('curl -s http://a.test/')).toBe('far');
    expect(questions.map(({ host, port }) => `${host}:${port}`)).toEqual(Array(times).fill('a.test:80'));
  });

  test.each([
    ['nobody to ask', undefined],
    ['a no', () => 'no'],
    ['a question that fails', () => Promise.reject(new Error('broken'))],
  ])('with %s it is refused in words, and noted for that command alone', async (_name, answer) => {
    const { backend, request, resident, tunnels, questions, blocks } = await online(answer);
    const first = await resident();
    const later = await backend.spawn(request('cat'));
    expect(await first.tell('curl -s http://a.test/; curl -s http://a.test/')).toMatch(
      /blocked a connection to a.test:80.*terminal.sandbox.network/,
    );
    expect(first.child.blocked()).toMatchObject([{ kind: 'host', host: 'a.test', port: 80 }]);
    expect([later.blocked(), tunnels, questions.length, blocks.length]).toEqual([[], [], answer ? 1 : 0, 1]);
  });

  test('a question is called off when its command ends', async () => {
    let asked;
    const question = new Promise((resolve) => {
      asked = resolve;
    });
    const { start } = await online((each) => new Promise(() => asked(each)));
    const { child } = await start('echo up; curl -s http://a.test/');
    const { signal, request } = await question;
    expect([signal.aborted, request.args[1]]).toEqual([false, 'echo up; curl -s http://a.test/']);
    await child.stop();
    expect(signal.aborted).toBe(true);
  });

  test("the registries are one answer, with the user's mirrors, also one on loopback", async () => {
    const local = await listener();
    const files = { '.npmrc': `registry=http://npm.corp.test/\n@a:registry=${local.url}\n` };
    const { out, questions } = await online(({ registries }) => (registries ? 'conversation' : 'no'), { files });
    expect(await out(`curl -s ${local.url} http://npm.corp.test/ http://pypi.org/`)).toBe('reachedfarfar');
    expect(questions).toMatchObject([{ registries: expect.arrayContaining(['npm.corp.test', 'proxy.golang.org']) }]);
    expect(await out('curl -s http://a.test/')).toMatch(/blocked/);
  });

  test.each([true, false])('a yes for a name does not open loopback (without a proxy: %s)', async (direct) => {
    const service = await listener();
    const { out, tunnels, questions, blocks } = await online(() => 'conversation', {
      direct,
      addresses: { 'a.test': '127.0.0.1' },
    });
    await out(`curl -s http://a.test:${service.port}/; curl -s --noproxy '' ${service.url}`);
    expect([service.seen, tunnels, questions.length]).toEqual([[], [], 1]);
    expect(blocks.map(({ kind }) => kind)).toEqual(['private-address', 'private-address']);
  });

  test('what the settings list, or is allowed later, asks nothing', async () => {
    const service = await listener();
    const { backend, out, questions } = await online(() => 'no', { sandbox: { network: ['a.test', service.host] } });
    backend.allowHosts(['*.b.test']);
    expect(await out(`curl -s http://a.test/ http://c.b.test/ ${service.url}`)).toBe('farfarreached');
    expect(questions).toEqual([]);
  });
});

test.each(['169.254.169.254', '100.100.100.200', 'fd00:ec2::254', '64:ff9b::7f00:1', '10.0.0.1'])(
  'the rule for an answered name shuts %s',
  (address) => expect(mayLeadTo(address, 'wildcard')).toBe(false),
);
