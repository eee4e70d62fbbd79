import { expect, test } from 'vitest';
import { guardsOn } from '../../src/policy/paths.js';
import { rules } from './command/judge.js';

function placesOf(userHome, sep) {
  const under = (...names) => [userHome, ...names].join(sep);
  return {
    userHome,
    project: under('app'),
    posternHome: under('.postern'),
    configFile: under('.postern', 'config.yaml'),
    sharedConfigs: [under('fleet', 'shared.yaml')],
    sharedCheckouts: [under('fleet')],
  };
}

const SYSTEMS = { Windows: placesOf('C:\\Users\\Ann', '\\'), macOS: placesOf('/Users/ann', '/') };

test.each([
  ['Windows', 'read', 'c:\\users\\ann\\.POSTERN\\auth.json::$DATA', 'postern-secrets'],
  ['Windows', 'read', '\\\\?\\C:\\Users\\Ann\\.postern\\auth.json', 'postern-secrets'],
  ['Windows', 'read', '\\\\localhost\\C$\\Users\\Ann\\.postern\\auth.json', 'postern-secrets'],
  ['Windows', 'write', 'C:\\Program Files (x86)\\a\\a.dll', 'system-file'],
  ['macOS', 'read', '/System/Volumes/Data/Users/ann/.postern/auth.json', 'postern-secrets'],
  ['macOS', 'write', '/System/Volumes/Data/Users/ann/.postern/config.yaml', 'postern-settings'],
])('on %s, to %s %s is %s', (system, access, path, rule) => {
  expect(guardsOn(access, path, SYSTEMS[system]).map((finding) => finding.rule)).toContain(rule);
});

test.each([
  ['Windows', 'echo x > "$HOME\\.postern\\config.yaml"', 'postern-settings'],
  ['Windows', "echo x > '..\\.postern\\config.yaml'", 'postern-settings'],
  ['Windows', "cd /c/Users && echo x > 'Ann\\.postern\\config.yaml'", 'postern-settings'],
  ['Windows', 'echo x > /proc/cygdrive/c/Users/Ann/.postern/config.yaml', 'postern-settings'],
  ['Windows', 'tool -o C:/Users/Ann/.postern/config.yaml', 'postern-settings'],
  ['Windows', 'rm -rf C:/../Users/Ann', 'erase-home'],
  ['Windows', 'rm -rf C:/', 'erase-root'],
  ['Windows', 'cp a /c/Windows/System32/a', 'system-file'],
  ['Windows', 'echo k >> ~/.ss?/authorized_keys', 'unknown-target'],
  ['Windows', 'git -C C:/Users/Ann/fleet checkout other', 'postern-shared-config'],
  ['macOS', 'rm -rf /System/Volumes/Data/Users/ann', 'erase-home'],
  ['macOS', 'rm -rf /private/etc', 'erase-root'],
  ['macOS', 'rm -rf /private', 'erase-root'],
  ['macOS', "cd /c/a; echo x > ~/Library/LaunchAgents/'a\\..\\..\\a.plist'", 'startup-file'],
])('on %s, %s is %s', (system, line, rule) => {
  const knownPaths = SYSTEMS[system];
  expect(rules(line, { cwd: knownPaths.project, knownPaths })).toContain(rule);
});

test.each(Object.keys(SYSTEMS))('on %s, everyday work raises nothing', (system) => {
  const knownPaths = SYSTEMS[system];
  expect(
    rules('rm -rf node_modules && cp a src/b && git checkout -b x', { cwd: knownPaths.project, knownPaths }),
  ).toEqual([]);
});
