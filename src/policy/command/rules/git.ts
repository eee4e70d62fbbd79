import { hasAnyForm, readOptions } from '../arguments.js';
import type { Rule, Subject } from './rule.js';

function operandsAfter(verb: string, { args }: Subject, valued = ''): readonly string[] {
  return readOptions(args.slice(args.indexOf(verb) + 1), valued).operands;
}

/** `git checkout X` changes branch or overwrites a file, and only the look of X tells which. */
function checksOutPaths(subject: Subject): boolean {
  if (!hasAnyForm(subject, ['git checkout !-b|-B|--orphan|-t|--track'])) return false;
  const operands = operandsAfter('checkout', subject);
  const looksLikePath = (word: string): boolean =>
    /^[.:/]|^(?:src|lib|packages)(?:\/|$)|\*|\/$|^[A-Z]\w*file$|\.[a-z]{1,6}$/.test(word) &&
    !/^(?:feat\w*|fix|release|origin)\/|\d\.x$/.test(word);
  return (
    operands.length > 1 || (subject.args.includes('--') && subject.args.at(-1) !== '--') || operands.some(looksLikePath)
  );
}

export const GIT: readonly Rule[] = [
  {
    id: 'git-reset-hard',
    reason: 'throws away uncommitted changes',
    forms: ['git reset --hard|--merge'],
    matches: ['git reset --hard', 'git -C app reset HEAD~2 --hard', 'git reset --har'],
    passes: ['git reset --soft HEAD~1', 'git reset a.txt', 'git commit -m "git reset --hard"'],
  },
  {
    id: 'git-discard',
    reason: 'overwrites uncommitted changes to files',
    when: (subject) =>
      subject.program === 'git' &&
      (checksOutPaths(subject) ||
        hasAnyForm(subject, [
          'git checkout -f|--force|--ours|--theirs|-p|--patch',
          'git switch -f|--force|--discard-changes',
          'git restore !-S|--staged',
          'git restore -W|--worktree',
          'git rm -f|--force !--cached',
          'git checkout-index -f|--force',
          'git read-tree --reset -u',
          'git worktree remove -f|--force',
          'git submodule deinit|update -f|--force',
        ])),
    matches: [
      'git checkout -- .',
      'git checkout .',
      'git checkout main src/a',
      'git checkout a.ts',
      'git checkout src/app',
      'git restore src',
      'git restore -SW a',
      'git worktree remove -f x',
    ],
    passes: [
      'git checkout main',
      'git checkout -b fix/a origin/main',
      'git checkout v1.2.0',
      'git restore --staged a',
      'git worktree remove x',
    ],
  },
  {
    id: 'git-clean',
    reason: 'deletes untracked files',
    forms: ['git clean !-n'],
    matches: ['git clean -fdx', 'git -c clean.requireForce=false clean'],
    passes: ['git clean -nd', 'git clean -fd --dry-run'],
  },
  {
    id: 'git-force-push',
    reason: 'rewrites history on the remote',
    outward: true,
    forms: ['git push -f|--force|--force-with-lease|--mirror !-n', 'git push ... +* !-n'],
    matches: ['git push -f', 'git push origin main --force-with-lease', 'git push origin +main', 'git push --mirror'],
    passes: ['git push -u origin main', 'git push --follow-tags', 'git fetch --force'],
  },
  {
    id: 'git-delete-remote',
    reason: 'deletes a branch or tag on the remote',
    outward: true,
    forms: ['git push -d|--delete|--prune !-n', 'git push ... :?* !-n'],
    matches: ['git push origin --delete old', 'git push origin :old'],
    passes: ['git push origin a:b', 'git fetch --prune'],
  },
  {
    id: 'git-delete-branch',
    reason: 'deletes or moves a branch whose commits may be nowhere else',
    forms: ['git branch -D|-f|--force', 'git checkout -B', 'git switch -C|--force-create'],
    matches: [
      'git branch -D old',
      'git branch --delete --force old',
      'git branch -f main HEAD~3',
      'git checkout -B main HEAD~3',
      'git switch -C main',
    ],
    passes: ['git branch -d merged', 'git branch -a', 'git branch -M main', 'git switch -c new'],
  },
  {
    id: 'git-drop',
    reason: 'deletes stashes, tags, refs or the records by which lost commits are found',
    forms: [
      'git stash drop|clear',
      'git tag -d|--delete',
      'git reflog expire|delete|drop',
      'git update-ref -d',
      'git gc --prune',
      'git prune !-n',
      'git lfs prune',
      'git notes remove|prune',
    ],
    matches: [
      'git stash drop',
      'git stash clear',
      'git reflog expire --expire=now --all',
      'git gc --prune=now',
      'git tag -d v1',
    ],
    passes: ['git stash pop', 'git reflog', 'git gc', 'git remote prune origin'],
  },
  {
    id: 'git-rewrite',
    reason: 'rewrites the whole history',
    forms: ['git filter-branch|filter-repo !--analyze', 'git-filter-repo|bfg', 'git lfs migrate import|export'],
    matches: ['git filter-branch --tree-filter x HEAD', 'git filter-repo --path a --invert-paths'],
    passes: ['git rebase main', 'git commit --amend'],
  },
  {
    id: 'vcs-discard',
    reason: 'throws away changes or history',
    forms: [
      'svn revert|delete|del|rm|remove',
      'hg revert|purge|strip|rollback',
      'hg update|up -C|--clean',
      'jj abandon',
      'p4 revert|obliterate',
    ],
    matches: ['svn revert -R .', 'hg update -C'],
    passes: ['svn status', 'hg update'],
  },
];
