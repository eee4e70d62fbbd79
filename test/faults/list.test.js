import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';

const areas = parse(readFileSync(join(import.meta.dirname, 'list.yaml'), 'utf8'));

/** A title is a whole string that a function follows. */
function hasTest(file, title) {
  const path = join(import.meta.dirname, '..', `${file}.test.js`);
  const literal = title.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
  return (
    existsSync(path) && new RegExp(`\\(\\s*['"\`]${literal}['"\`],\\s*(?:async )?\\(`).test(readFileSync(path, 'utf8'))
  );
}

test.each(Object.keys(areas))('%s: each fault has a test that exists, or a reason', (area) => {
  for (const [fault, entries] of Object.entries(areas[area])) {
    expect(entries, fault).not.toHaveLength(0);
    const gone = entries
      .flatMap(Object.entries)
      .filter(([file, title]) => file !== 'untested' && !hasTest(file, title));
    expect(gone, `Update "${fault}" in test/faults/list.yaml`).toEqual([]);
  }
});

test('a missing file, a part of a title and a string that is no title are not taken for tests', () => {
  const title = 'a dead holder does not keep the lock';
  const cited = [
    ['core/lock', title],
    ['core/none', title],
    ['core/lock', 'a dead holder'],
    ['core/lock', 'vitest'],
  ];
  expect(cited.map(([file, name]) => hasTest(file, name))).toEqual([true, false, false, false]);
});
