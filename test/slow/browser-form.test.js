import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { PNG, redirect, startSite } from '../fixtures/web/site.js';
import { needsProgram } from '../support/needs.js';
import { hostWith } from '../tools/host.js';

const chromium = needsProgram('the browser tools', 'chromium');
const FORM = `<meta charset="utf-8"><title>Order</title><img src="/dot" alt="Dot"><script>console.log('ready')</script>
  <form method="post" action="/order"><label>Name <input name="name" value="old"></label>
  <label>Size <select name="size"><option value="s">Small<option value="l">Large</select></label>
  <label><input type="checkbox" name="gift"> Gift</label><button>Send</button></form>`;

const refOf = ({ json }, label) => new RegExp(`${label}.*\\[(@\\w+)\\]`).exec(json.snapshot)[1];

test.runIf(chromium)(
  'fills in a form, keeps conversations apart, and guards all that a page asks for',
  { timeout: 120_000 },
  async () => {
    const inner = await startSite({});
    const site = await startSite({
      '/': FORM,
      '/dot': { type: 'image/png', body: PNG },
      '/order': ({ body }) => ({ headers: { 'set-cookie': 'order=1' }, body: `<h1>Thanks</h1>${body}` }),
      '/away': redirect(inner.url),
      '/nosy': `<img src="${inner.url}/a"><iframe src="${inner.url}/b"></iframe><a href="/away">Away</a>`,
    });
    const security = { private_allowlist: [site.host] };
    const { call } = await hostWith({ security, browser: { path: chromium, sandbox: false } });
    expect((await call('browser_snapshot')).text).toContain('Start with browser_navigate');

    const form = await call('browser_navigate', { url: site.url });
    expect(form).toMatchObject({ server: 'the browser', json: { title: 'Order', status: 200 } });
    await call('browser_type', { ref: refOf(form, 'textbox "Name"'), text: 'Zoë' });
    await call('browser_type', { ref: refOf(form, 'combobox "Size"'), text: 'large' });
    await call('browser_click', { ref: refOf(form, 'checkbox "Gift"') });
    expect((await call('browser_click', { ref: '@e999' })).text).toContain('no element @e999');
    expect((await call('browser_get_images')).json.images).toEqual([
      { src: `${site.url}/dot`, alt: 'Dot', width: 1, height: 1 },
    ]);
    expect((await call('browser_console')).json.messages).toContainEqual({ type: 'log', text: 'ready' });
    const shot = await call('browser_vision', { question: 'What?', annotate: true });
    expect(readFileSync(JSON.parse(shot.result.content[0].text).screenshot_path, 'latin1')).toMatch(/^.PNG/);
    const sent = await call('browser_click', { ref: refOf(form, 'button "Send"') });
    expect(sent.json.snapshot).toContain('name=Zo%C3%AB&size=l&gift=on');
    expect((await call('browser_back')).json.title).toBe('Order');
    expect(site.requests.filter(({ headers }) => headers['proxy-authorization'])).toEqual([]);

    const other = { conversationId: 'other' };
    const nosy = await call('browser_navigate', { url: `${site.url}/nosy` }, other);
    expect(nosy.json.refused_requests).toEqual([expect.stringContaining(inner.host)]);
    const run = async (expression, where) => (await call('browser_console', { expression }, where)).json.result;
    expect([await run('document.cookie'), await run('document.cookie', other)]).toEqual(['order=1', '']);
    const tries = `Promise.all([
    fetch('https://${inner.host}').catch(() => 'refused'),
    new Promise((done) => { new WebSocket('ws://${inner.host}').onerror = () => done('refused') }),
  ])`;
    expect(await run(tries, other)).toEqual(['refused', 'refused']);
    const refused = { outcome: 'error', text: expect.stringContaining('security.private_allowlist') };
    expect(await call('browser_click', { ref: refOf(nosy, 'link "Away"') }, other)).toMatchObject(refused);
    expect(await call('browser_navigate', { url: `${site.url}/away` }, other)).toMatchObject(refused);
    expect((await call('browser_navigate', { url: 'file:///notes.txt' }, other)).text).toContain('Not an http');
    expect((await call('browser_navigate', { url: site.url }, other)).json.title).toBe('Order');
    expect(inner.connections).toBe(0);
  },
);
