import { execFileSync } from 'node:child_process';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { describe, expect, onTestFinished, test } from 'vitest';
import { pdfOf, startSite } from '../fixtures/web/site.js';
import { calling, scriptedUser } from '../support/chat.js';
import { holdTimers } from '../support/clock.js';
import { needsProgram } from '../support/needs.js';
import { until } from '../support/postern.js';
import { allowing, hostWith } from '../tools/host.js';

const chromium = needsProgram("the browser's lifetime", 'chromium');
const browser = { path: chromium, sandbox: false };

function processes() {
  const rows = execFileSync('ps', ['-A', '-o', 'pid=,ppid=,pgid=,stat=,comm='], { encoding: 'utf8' })
    .trim()
    .split('\n');
  return rows
    .map((row) => row.trim().split(/\s+/))
    .filter(([, , , state]) => !state.startsWith('Z'))
    .map(([pid, parent, group, , name]) => ({ pid: +pid, parent: +parent, group: +group, name }));
}
const browserOf = (pid) => processes().find(({ parent, name }) => parent === pid && /chrom/.test(name)).pid;
const untilGone = (pid) => until(() => !processes().some(({ group }) => group === pid));

describe.runIf(chromium)('the browser', { timeout: 120_000 }, () => {
  test('works in the built command, and dies with it', async () => {
    const site = await startSite({ '/': '<h1>Hello</h1>', '/paper': { body: pdfOf('Paper', ['Printed']) } });
    const script = [
      calling('web_extract', { urls: [site.url, `${site.url}/paper`] }),
      calling('browser_navigate', { url: site.url }),
    ];
    const user = await scriptedUser((_, at) => script[at] ?? new Promise(() => {}), { ...allowing(site), browser });
    const { child } = user.start(['chat', '-q', 'go', '-t', 'web,browser']);
    const { results } = await until(() => user.model.requests[2], 90_000);
    expect(results).toEqual([expect.stringMatching(/# Hello.*Printed/s), expect.stringMatching(/heading.*Hello/)]);
    const pid = browserOf(child.pid);
    child.kill('SIGKILL');
    await untilGone(pid);
  });

  test('ends when idle, and starts again after that or a crash', async () => {
    const site = await startSite({ '/': 'Hello' });
    const passIdleLimit = holdTimers(777_000);
    const { call } = await hostWith({ ...allowing(site), browser: { ...browser, inactivity_timeout: 777 } });
    const open = async () => expect((await call('browser_navigate', { url: site.url })).outcome).toBe('ok');
    await open();
    const idle = browserOf(process.pid);
    await passIdleLimit();
    await untilGone(idle);
    expect((await call('browser_snapshot')).text).toContain('closed while idle');
    await open();
    const pid = browserOf(process.pid);
    process.kill(pid, 'SIGKILL');
    await untilGone(pid);
    await until(async () => (await call('browser_snapshot')).text.includes('No page is open'));
    await open();
  });

  test('survives a page that hangs, follows tabs, scrolls, and sends no UDP', async () => {
    const udp = createSocket('udp4').bind(0, '127.0.0.1');
    await once(udp, 'listening');
    onTestFinished(() => udp.close());
    let datagrams = 0;
    udp.on('message', () => datagrams++);
    const site = await startSite({
      '/': `<title>Long</title><a href="/tab" target="_blank" autofocus>Tab</a>${'<p>Some words to fill the page.'.repeat(400)}`,
      '/tab': '<title>Tab</title><script>confirm("Sure?")</script>',
    });
    const passCommandLimit = holdTimers(777_000);
    const { call } = await hostWith({ ...allowing(site), browser: { ...browser, command_timeout: 777 } });
    const run = (expression) => call('browser_console', { expression });
    expect((await call('browser_navigate', { url: site.url })).json.snapshot).toMatch(/link "Tab".*controls only/s);
    expect((await call('browser_snapshot', { full: true })).text).toContain('Some words');
    await call('browser_press', { key: 'Enter' });
    await until(async () => (await call('browser_snapshot')).json?.title === 'Tab');
    expect((await call('browser_console')).text).toContain('Dismissed confirm: Sure?');
    expect((await call('browser_back')).json.title).toBe('Long');
    await call('browser_scroll', { direction: 'down' });
    await until(async () => (await run('scrollY')).json.result > 0);

    const gathered = await run(`new Promise((done) => {
      const peer = new RTCPeerConnection({ iceServers: [{ urls: 'stun:127.0.0.1:${udp.address().port}' }] });
      peer.onicecandidate = ({ candidate }) => done(candidate);
      peer.createDataChannel('a');
      peer.setLocalDescription();
    })`);
    expect([gathered.json.result, datagrams]).toEqual([null, 0]);

    const hanging = run(
      `const sign = new XMLHttpRequest(); sign.open('GET', '/hanging', false); sign.send(); for (;;);`,
    );
    await until(() => site.requests.some(({ path }) => path === '/hanging'));
    await passCommandLimit();
    expect((await hanging).text).toContain('browser.command_timeout');
    expect((await call('browser_navigate', { url: site.url })).outcome).toBe('ok');
  });
});
