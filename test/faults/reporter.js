// Fails a test run in which a test that list.yaml cites did not run and pass.
import { existsSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { parse } from 'yaml';

/** A title of `test.each` stands for all of its cases. */
function patternOf(title) {
  const literals = title.split(/%(?:\d\$)?[sdifjo#]/).map((part) => part.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&'));
  return new RegExp(`^${literals.join('.*')}$`, 's');
}

/** What is wrong with one citation. A run answers only for the files that it was given. */
function problemWith(path, title, modules) {
  if (!existsSync(path)) return 'is in a file that does not exist';
  const module = modules.find(({ moduleId }) => resolve(moduleId) === path);
  if (!module) return undefined;
  const pattern = patternOf(title);
  const states = [...module.children.allTests()].filter(({ name }) => pattern.test(name)).map((t) => t.result().state);
  if (states.length === 0) return 'did not run';
  // With Node alone, a suite that lacks a program is named and skipped.
  const accepted = process.env.POSTERN_TEST_ALL ? ['passed'] : ['passed', 'skipped'];
  const state = states.find((one) => !accepted.includes(one));
  return state && `did not pass (${state})`;
}

export default class FaultListReporter {
  onInit(vitest) {
    this.config = vitest.config;
  }

  onTestRunEnd(modules, _errors, reason) {
    const { root, testNamePattern } = this.config;
    if (reason === 'interrupted' || testNamePattern) return;
    const areas = parse(readFileSync(join(root, 'test/faults/list.yaml'), 'utf8'));
    const report = (fault, text) => {
      console.error(`test/faults/list.yaml, "${fault}": ${text}`);
      process.exitCode = 1;
    };
    for (const [fault, entries] of Object.values(areas).flatMap(Object.entries)) {
      if (!entries?.length) report(fault, 'names no test, and no reason');
      for (const [file, title] of (entries ?? []).flatMap(Object.entries)) {
        const problem = file !== 'untested' && problemWith(resolve(root, file), title, modules);
        if (problem) report(fault, `"${title}" of ${file} ${problem}`);
      }
    }
  }
}
