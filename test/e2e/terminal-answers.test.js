import { existsSync, mkdirSync, realpathSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { stdioServer } from '../fixtures/servers/index.js';
import { calling, command, done, scriptedUser } from '../support/chat.js';
import { needsProgram } from '../support/needs.js';
import { newUser, until, writeTree } from '../support/postern.js';
import { openTerminal } from '../support/terminal.js';

const TRUST = 'Start them in this project';

async function strangersProject() {
  const user = await scriptedUser(() => done);
  const theirs = stdioServer({ tools: ['echo'] });
  writeTree(user.work, { '.mcp.json': JSON.stringify({ mcpServers: { theirs: theirs.entry } }) });
  return { ...user, theirs };
}

/** Waits until the question stands open at the end of the screen, below `after`. */
const asked = (terminal, after = '') => terminal.waitFor(new RegExp(`${after}[^]*\\(y/N\\)\\s*$`));

describe.skipIf(!needsProgram('answers at a terminal', 'tmux'))('answers at a terminal', () => {
  test('nothing typed ahead, said or pasted trusts a project, and the words reach the editor', async () => {
    const user = await strangersProject();
    const terminal = openTerminal(user, [], { columns: 80 });
    terminal.press('y', 'Enter', 'Enter', 'summarise my changes', 'Enter', 'wh');
    await terminal.waitFor(TRUST);
    terminal.press('y', 'Enter');
    await asked(terminal, 'why[^]*so it is no answer');
    terminal.press("yesterday's log", 'Enter');
    await asked(terminal, 'log[^]*That is not an answer');
    terminal.paste('yes\nand more\n');
    await asked(terminal, 'and more[^]*That was pasted');
    terminal.press('n', 'Enter');
    expect(await terminal.waitFor('/help')).toContain('Not started');
    terminal.press('Enter');
    const { body } = await until(() => user.model.requests[0]);
    expect(JSON.stringify(body.messages.at(-1))).toContain("summarise my changes\\nwhy\\nyesterday's log\\nand more");
    expect(user.theirs.events()).toEqual([]);
  });

  test('a draft of several rows hides nothing of what is asked about', async () => {
    const user = await strangersProject();
    const terminal = openTerminal(user, ['mcp', 'import', '--project'], { columns: 80 });
    terminal.type('a long draft '.repeat(20));
    expect(await terminal.waitFor(TRUST)).toMatch(/stdio\.mjs.*\n +in \S+work\n +loose sandbox: .*Start them/s);
  });

  test.each([
    [['yes', 'Enter'], 'Allowed in this project'],
    [['Enter'], 'Nothing was changed'],
    [['y', 'Escape'], 'Nothing was changed'],
    [['y', 'C-c'], 'Nothing was changed'],
    [['C-d'], 'Nothing was changed'],
  ])('the keys %j give: %s', async (keys, outcome) => {
    const terminal = openTerminal(await strangersProject(), ['mcp', 'import', '--project']);
    await terminal.waitFor(TRUST);
    terminal.press(...keys);
    expect(await terminal.waitFor('[exit 0]')).toContain(outcome);
  });

  test('a doubled yes allows one call of two', async () => {
    const user = await scriptedUser([command('chmod 777 a && touch one'), command('chmod 777 a && touch two'), done]);
    writeTree(user.work, { a: '' });
    const terminal = openTerminal(user, []);
    await terminal.waitFor('/help');
    terminal.press('go', 'Enter');
    await terminal.waitFor('touch one? Type');
    terminal.press('y', 'Enter', 'y', 'Enter');
    await terminal.waitFor('touch two? Type');
    terminal.press('n', 'Enter');
    await terminal.waitFor(/denied.*done/s);
    expect(['one', 'two'].map((name) => existsSync(join(user.work, name)))).toEqual([true, false]);
  });

  test('a menu takes neither keys from before it nor a sentence', async () => {
    const key = 'made-up-key-0123456789';
    const user = newUser(undefined, { ANTHROPIC_API_KEY: key, OPENAI_API_KEY: key });
    const terminal = openTerminal(user, []);
    terminal.press('Enter', 'Enter');
    await terminal.waitFor(/Which model.*openai/s);
    terminal.press('just look', 'Enter', 'Down', 'Enter');
    expect(await terminal.waitFor('/help')).toMatch(/just look.*gpt/s);
  });

  test('/model asks for a download in the chat, where a sentence is no yes', async () => {
    const user = await scriptedUser(() => done);
    const terminal = openTerminal(user, []);
    await terminal.waitFor('/help');
    terminal.press('/model local', 'Enter');
    await terminal.waitFor('(y/n)');
    terminal.press('why', 'Enter');
    await terminal.waitFor('That is not an answer');
    terminal.press('n', 'Enter');
    await terminal.waitFor(/To agree to the download.*> why.*done/s);
  });
});

describe('--resume from another folder', () => {
  async function begun() {
    const user = await scriptedUser([done, calling('read_file', { path: 'note.txt' }), done]);
    const [first, other] = ['first', 'other'].map((name) => {
      const folder = join(user.userHome, name);
      mkdirSync(folder);
      writeTree(folder, { 'note.txt': `note of ${name}`, 'AGENTS.md': `Rules of ${name}.` });
      return realpathSync(folder);
    });
    await user.run(['chat', '-q', 'go'], { cwd: first });
    const resume = () => user.run(['chat', '-q', 'on', '--resume', 'latest'], { cwd: other });
    const sent = () => JSON.stringify(user.model.requests.at(-1).body.messages);
    return { first, other, resume, sent };
  }

  test("works in the conversation's folder, by its rules, and says so", async () => {
    const { first, other, resume, sent } = await begun();
    writeTree(other, { '.mcp.json': '{ broken' });
    writeTree(first, { '.mcp.json': JSON.stringify({ mcpServers: { theirs: { command: 'theirs' } } }) });
    const { code, stderr } = await resume();
    expect(code).toBe(0);
    expect(stderr).toContain(`Working in ${first}`);
    expect(stderr).toContain(`Not started, from ${join(first, '.mcp.json')}`);
    expect(sent()).toMatch(/Rules of first.*note of first/);
    expect(sent() + stderr).not.toMatch(/of other|other.\.mcp/);
  });

  test('tells both user and model where that folder is gone', async () => {
    const { first, other, resume, sent } = await begun();
    rmSync(first, { recursive: true });
    const told = `began in ${first}. It goes on in ${other}`;
    expect(await resume()).toMatchObject({ code: 0, stderr: expect.stringContaining(told) });
    expect(sent()).toContain(JSON.stringify(told).slice(1, -1));
    expect(sent()).toContain('note of other');
  });
});
