import { expect, test } from 'vitest';
import { isLoopback, isThisMachine, namesLoopback } from '../../src/net/hosts.js';
import { bareHost } from '../../src/net/proxy.js';

test.each([
  [['localhost', '127.0.0.1', '127.9', '[::1]'], 3],
  [['app.localhost'], 2],
  [['0.0.0.0', '[::]', '[::ffff:127.0.0.1]', '[::ffff:0.0.0.0]'], 1],
  [['notlocalhost', 'localhost.example', '127.0.0.1.example', '128.0.0.1', '[::2]', '[::ffff:1.2.3.4]'], 0],
])('%j: %i of the three questions say yes, from the widest on', (hosts, count) => {
  for (const url of hosts.map((host) => new URL(`http://${host}`))) {
    for (const host of [url.hostname, bareHost(url)]) {
      const answers = [isThisMachine(host), namesLoopback(host), isLoopback(host)];
      expect(answers, host).toEqual([count > 0, count > 1, count > 2]);
    }
  }
});
