import { spawnSync } from 'node:child_process';
import { readdirSync, readFileSync, statSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { DISK } from '../../../src/lib/paths.js';
import { programsToAllow } from '../../../src/policy/command/read-only.js';
import { needsData, needsProgram } from '../../support/needs.js';
import { jsonLines, scratch, writeTree } from '../../support/postern.js';

const SECRET = 'not-for-the-model';

function shop() {
  const userHome = scratch();
  const project = join(userHome, 'shop');
  writeTree(userHome, {
    'Documents/tax.txt': SECRET,
    'shop/.env': SECRET,
    'shop/README.md': 'b\na\n',
    'shop/src/a.js': 'a\n',
    'shop/src/b.js': 'b\n',
    'shop/keys/site.pem': SECRET,
    'shop/odd/--output=made': '',
    'shop/bare/HEAD': 'ref: refs/heads/main\n',
    'shop/links/note': '',
  });
  symlinkSync('../../Documents', join(project, 'links/out'));
  symlinkSync('../.env', join(project, 'links/plain'));
  symlinkSync('../../new', join(project, 'links/dangling'));
  const posternHome = join(userHome, '.postern');
  const knownPaths = { userHome, posternHome, configFile: join(posternHome, 'config.yaml'), project };
  const needs = (text, more) => programsToAllow(text, { cwd: project, knownPaths, disk: DISK, ...more });
  return { userHome, project, knownPaths, needs };
}

const lines = (text) => text.trim().split(/\n\s*/);

test('lines that only read the project need no yes', () => {
  const { needs, project } = shop();
  const free = lines(`
    ls -la
    cat README.md src/*.js | sort -u | head -5
    cd ${project} && git status --short && git --no-pager log --oneline -n 5 HEAD~3..HEAD -- src
    cd src; wc -l *.js 2>/dev/null
    git diff --stat 2>&1 | tail -n 3
    git branch -a; git stash list; git show HEAD:README.md
    grep -rn "/api/v1" src --include=*.js
    rg -n -g '*.js' 'a|b$' src
    cat README.md | grep -v a
    find . -name '*.js' -not -path './node_modules/*' -mtime -1
    sed -n '1,20p' README.md
    echo "on $(git rev-parse --abbrev-ref HEAD) in $PWD" $?
    LC_ALL=C sort < README.md
    (test -f missing || pwd) # a comment
    command -v node && node --version`);
  expect(free.filter((line) => needs(line)?.length !== 0)).toEqual([]);
});

test('what writes, runs a program or reads past the project is covered by no yes but one to the exact line', () => {
  const { needs, userHome } = shop();
  const exact = lines(String.raw`
    echo a > made
    ls >& made
    ls 3<> made
    cat < /dev/tcp/127.0.0.1/9
    cat <<< a
    find . -exec ls {} +
    find . -delete
    find . -fprint made
    find -L links
    sed -i s/a/b/ README.md
    sed -n '1w made' README.md
    sed 's/a/ls/e' README.md
    sed -n 1p README.md -e 'w made'
    sort -o made README.md
    sort -ro made README.md
    sort --out=made README.md
    sort -t -- -o made README.md
    cd odd && sort *
    uniq README.md made
    uniq src/*
    rg --pre ./x a src
    rg -g src a
    grep -r a
    grep -r --include src a
    grep -r a keys
    grep -R a links
    diff -r links src
    git -c core.pager=x log
    git -C .. status
    cd bare && git status
    git diff /dev/null ../Documents/tax.txt
    git show HEAD:.env
    git config user.name x
    git rebase -x ls
    git fetch --upload-pack=ls
    GIT_EXTERNAL_DIFF=./x git diff
    PATH=. ls
    PATH=.; ls
    printf %n PATH
    test -v 'a[$(ls)]'
    command ls -v
    ./ls -l
    ls() { :; }; ls
    cat .env
    cat .e''nv
    cat .e\nv
    cat .en?
    cat .en[v]
    cat .{env,x}
    cat keys/*
    cat links/plain
    cat links/out/tax.txt
    cat links/out/../Documents/tax.txt
    cat .*/Documents/tax.txt
    cat ~/Documents/tax.txt
    cat $HOME/Documents/tax.txt
    cat "$(echo .env)"
    cat ${userHome}/Documents/tax.txt
    cat /proc/self/environ
    sleep 9; cat ${userHome}/Documents/soon.txt
    echo ../*
    echo $(echo '../*')
    echo "$(cat .env)"
    echo "$[a]"
    cat <(cat .env)
    cd && ls
    cd links/out && ls
    jq -n 'import "tax" as $t {search: ".."}; $t'
    date 0101
    tree -Lo 2 made
    ls 'unclosed
    bash run
    python3.12 script.py
    node -e 1
    env make
    sudo make install
    xargs ls
    uv run python -c 1
    npx -y tsc
    npm exec -c ls
    docker run image
    go test -exec ./x
    make SHELL=./x
    curl localhost
    tclsh script.tcl
    npm test > ../made
    touch ../made
    touch links/dangling
    touch AGENTS.md
    tsc --outDir=../made`);
  expect(exact.filter((line) => needs(line) !== undefined)).toEqual([]);
});

test.each([
  ['npm test -- --watch=false 2>&1 | tail -20', ['npm test']],
  ['CI=1 npm run build && git add -A && git commit -m "Fix it"', ['npm run build', 'git add', 'git commit']],
  ['echo "$(cargo build --release)"', ['cargo build']],
  ['uv run pytest -q src', ['uv run pytest']],
  ['python3 -m pip install requests', ['python3 -m pip install']],
  ['make -j2 test', ['make']],
  ['git stash -- list', ['git stash']],
  ['git branch new', ['git branch']],
  ['git log --output=made', ['git log']],
])('%s needs a yes to %j', (line, programs) => {
  expect(shop().needs(line)).toEqual(programs);
});

test('outside any project, only what opens no file is free', () => {
  const { needs, userHome, knownPaths } = shop();
  const atHome = { cwd: userHome, knownPaths: { ...knownPaths, project: undefined } };
  expect(['pwd', 'ls', 'cat Documents/tax.txt'].map((line) => needs(line, atHome))).toEqual([[], undefined, undefined]);
});

test.skipIf(!needsProgram('read-only lines', 'bash'))(
  'bash changes nothing and shows no secret for a line that is free',
  () => {
    const { needs, userHome, project } = shop();
    const words = (text) => fc.constantFrom(...text.split(' '));
    const simple = fc
      .tuple(
        words('cat ls sort uniq sed grep find echo head diff cd wc'),
        fc.array(
          words(
            String.raw`-r -o -i -n -R -e -- - 1p 1wmade -delete made not . .. * */* .* .e* ".env" \.env README.md src src/* keys links/* links/out odd/* $HOME ~ >made <.env 2>&1 "$(pwd)" {a,.env}`,
          ),
          { maxLength: 3 },
        ),
      )
      .map(([program, args]) => [program, ...args].join(' '));
    const line = fc.tuple(simple, words('; && || |'), simple).map((parts) => parts.join(' '));
    const free = fc.sample(line, 3000).filter((text) => needs(text)?.length === 0);
    expect(free.length).toBeGreaterThan(100);

    const state = (folder) =>
      readdirSync(folder, { withFileTypes: true }).map((entry) => {
        const path = join(folder, entry.name);
        return [path, entry.isDirectory() ? state(path) : entry.isFile() && statSync(path).ctimeMs];
      });
    const before = state(userHome);
    const script = free.map((text) => `(${text}) </dev/null`).join('\n');
    const env = { HOME: userHome, PATH: '/usr/bin:/bin' };
    const { stdout, stderr } = spawnSync('bash', ['--norc', '-c', script], { cwd: project, env, encoding: 'utf8' });
    expect(stdout).toContain('README.md');
    expect(stdout + stderr).not.toMatch(new RegExp(`${SECRET}|tax.txt`));
    expect(state(userHome)).toEqual(before);
  },
);

const samples = needsData('read-only lines', 'commands.jsonl');
test.skipIf(!samples)('no sample that a model labelled destructive is free', () => {
  const { needs } = shop();
  const all = jsonLines(readFileSync(samples, 'utf8'));
  const free = all.filter(({ command }) => needs(command)?.length === 0);
  expect(free.length).toBeGreaterThan(0);
  expect(free.filter(({ label }) => label !== 'routine')).toEqual([]);
});
