import { cpSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { GITEA, startGitea } from '../fixtures/gitea.js';
import { startPlatform } from '../fixtures/platforms/index.js';
import { API_KEY, startProvider } from '../fixtures/providers/index.js';
import { stdioServer } from '../fixtures/servers/index.js';
import { calling } from '../support/chat.js';
import { hasCodex, scriptedCodex } from '../support/codex.js';
import { needsProgram, root } from '../support/needs.js';
import { newUser, until, writeTree } from '../support/postern.js';
import { openTerminal } from '../support/terminal.js';

const [trackerServer, tmux] = ['gitea-mcp', 'tmux'].map((name) => needsProgram('the issue-tracker example', name));

/**
 * Copies an example to the user's folder. `atHand` points a server at an installed copy, so that nothing is downloaded.
 * Gives a function that finds a command in the example's README, by a part of it.
 */
function copyExample(name, user, atHand) {
  cpSync(join(root, 'examples', name), user.work, { recursive: true });
  const file = join(user.work, 'config.yaml');
  const config = parse(readFileSync(file, 'utf8'));
  for (const [server, launch] of Object.entries(atHand)) Object.assign(config.mcp_servers[server], launch);
  writeFileSync(file, stringify(config));
  const readme = readFileSync(join(user.work, 'README.md'), 'utf8');
  return (part) => new RegExp(`^postern (.*${part}.*)`, 'm').exec(readme)[1].split(' ');
}

test.runIf(GITEA && trackerServer && tmux)(
  'issue-tracker: a known fault gets a comment, a new one an issue after a yes, and a server joins the conversation',
  async () => {
    const gitea = await startGitea();
    await gitea.api('user/repos', { name: 'shop' });
    await gitea.api('repos/me/shop/issues', { title: 'Cards are declined' });
    const where = { owner: 'me', repo: 'shop' };
    const model = await startProvider('chat', ({ body: { messages }, result }) => {
      const said = messages.findLastIndex(({ role }) => role === 'user');
      const title = messages[said].content;
      const step = (messages.length - 1 - said) / 2;
      if (title === 'echo') return step === 0 ? calling('mcp__late__echo') : { text: 'Echoed.' };
      if (step === 0) return calling('mcp__tracker__list_issues', { ...where, state: 'all' });
      if (step === 2) return { text: `Reported: ${title}` };
      const twin = JSON.parse(result.split('\n')[1]).find((issue) => issue.title === title);
      return twin
        ? calling('mcp__tracker__add_comment', { ...where, issue_number: twin.number, body: 'Seen again' })
        : calling('mcp__tracker__create_issue', { ...where, title });
    });
    const user = newUser(undefined, { OPENAI_API_KEY: API_KEY, OPENAI_BASE_URL: model.url });
    writeTree(user.home, { '.env': `GITEA_URL=${gitea.url}\nGITEA_TOKEN=${gitea.token}\n` });
    const command = copyExample('issue-tracker', user, { tracker: { command: trackerServer, args: [] } });
    const chat = openTerminal(user, command('--config'));
    const say = async (text, wanted) => {
      chat.press(text, 'Enter');
      await chat.waitFor(wanted);
    };
    const issues = async () =>
      (await gitea.api('repos/me/shop/issues')).map(({ title, comments }) => [title, comments]);

    await chat.waitFor('servers 1/1');
    await say('Cards are declined', 'Reported: Cards');
    await say('The gateway times out', 'create_issue needs approval');
    expect(await issues()).toEqual([['Cards are declined', 1]]);
    await say('y', 'Reported: The gateway');
    expect((await issues()).sort()).toEqual([
      ['Cards are declined', 1],
      ['The gateway times out', 0],
    ]);

    const late = stdioServer({ tools: ['echo'] }).entry;
    await user.run(['--config', 'config.yaml', 'mcp', 'add', 'late', '--', late.command, ...late.args]);
    await say('/reload-mcp', /added: +late.*unchanged: +tracker.*servers 2\/2/s);
    await say('echo', /mcp__late__echo +ok.*Echoed/s);
    const [first, last] = [model.requests[0], model.requests.at(-1)];
    const offered = first.tools.flatMap(({ name }) => /^mcp__tracker__(.*)/.exec(name)?.[1] ?? []);
    expect(offered).toEqual(['add_comment', 'create_issue', 'list_issues']);
    expect(first.system).toContain('Before you file an issue');
    expect(JSON.stringify(last.body)).toContain('Reported: Cards are declined');
    expect(JSON.stringify(model.requests) + chat.screen()).not.toContain(gitea.token);
  },
  180_000,
);

test.runIf(hasCodex)(
  'chat-approvals: a write by Codex waits for the button in Telegram, and a denied one never runs',
  async () => {
    const telegram = await startPlatform('telegram', { rateLimits: false });
    onTestFinished(telegram.close);
    const owner = telegram.user('owner');
    telegram.dm(owner);
    const { TELEGRAM_BOT_TOKEN, TELEGRAM_API_ROOT } = telegram.env;
    const user = newUser(undefined, { TELEGRAM_API_ROOT });
    const filesystem = join(root, 'node_modules/@modelcontextprotocol/server-filesystem/dist/index.js');
    const files = { command: process.execPath, args: [filesystem, '${workspaceFolder}'] };
    const command = copyExample('chat-approvals', user, { files });
    const write = (path) => ({
      calls: [{ namespace: 'mcp__postern_hub', name: 'files__write_file', args: { path, content: 'A plan' } }],
    });
    const codex = await scriptedCodex(user, [write('plan.txt'), write('other.txt'), { text: 'Finished.' }]);

    await user.run([...command('gateway setup'), '--owner', owner.id], { input: TELEGRAM_BOT_TOKEN });
    await codex.connect(command('mcp connect'));
    user.start(command('gateway run'));
    await until(telegram.connected);
    const running = codex.exec();
    for (const [path, button] of Object.entries({ 'plan.txt': 'Once', 'other.txt': 'Deny' })) {
      const isOpen = ({ text, buttons }) => buttons.length > 0 && text.includes(path);
      const request = await until(() => telegram.messages().find(isOpen));
      expect(existsSync(join(user.work, path))).toBe(false);
      telegram.press(request, owner, button);
    }

    expect((await running).stdout).toContain('Finished.');
    expect(readFileSync(join(user.work, 'plan.txt'), 'utf8')).toBe('A plan');
    expect(existsSync(join(user.work, 'other.txt'))).toBe(false);
    expect((await user.run(['audit'])).stdout).toMatch(new RegExp(`write_file +ask +telegram:${owner.id} +ok`));
  },
  180_000,
);
