import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { readMarks } from '../../src/sandbox/shell/launch.js';

const MARK = 'a1b2c3';
const bytes = fc.array(fc.constantFrom('\0', '\0a1', 'a1b2', '\n', 'x', '\xff')).map((parts) => parts.join(''));

test('output is passed on exactly, however it is cut and however much it looks like a mark', () =>
  fc.assert(
    fc.asyncProperty(bytes, bytes, bytes, fc.integer({ min: 1, max: 20 }), async (banner, before, after, size) => {
      const whole = Buffer.from(`${banner}${MARK} ready\n${before}\0${MARK}042${after}`, 'latin1');
      const chunks = Array.from({ length: Math.ceil(whole.length / size) }, (_, at) =>
        whole.subarray(at * size, (at + 1) * size),
      );
      const { output, greeting, exitCode } = readMarks(Readable.from(chunks), MARK);
      expect((await buffer(output)).toString('latin1')).toBe(before + after);
      expect([await greeting, await exitCode]).toEqual(['ready', 42]);
    }),
  ));
