import fc from 'fast-check';
import { expect, test } from 'vitest';
import { newKeyText, storeKey } from '../../src/store/key.js';

const [key, other] = [storeKey(newKeyText()), storeKey(newKeyText())];
const text = fc.string({ unit: 'grapheme' });
const fields = fc.array(fc.oneof(text, fc.integer(), fc.constant(null)));

test('a signature holds for its own fields and key alone', () => {
  fc.assert(
    fc.property(fields, fields, (a, b) => {
      const signature = key.sign(a);
      expect([key.verify(a, signature), other.verify(a, signature), key.verify(a, null)]).toEqual([true, false, false]);
      expect(key.verify(b, signature)).toBe(JSON.stringify(a) === JSON.stringify(b));
    }),
  );
  expect(key.sign(['ab', 'c'])).not.toBe(key.sign(['a', 'bc']));
});

test('a box opens only whole, in its context and under its key', () => {
  fc.assert(
    fc.property(text, text, fc.nat(), (plain, place, at) => {
      const box = key.encrypt(plain, place);
      const bytes = Buffer.from(box, 'base64url');
      const cut = bytes.subarray(0, at % bytes.length).toString('base64url');
      bytes[at % bytes.length] ^= 1;
      expect(key.decrypt(box, place)).toBe(plain);
      expect(key.decrypt(box, `${place}x`) ?? other.decrypt(box, place)).toBeUndefined();
      expect(key.decrypt(cut, place) ?? key.decrypt(bytes.toString('base64url'), place)).toBeUndefined();
    }),
  );
});

test('a short key is refused', () => {
  expect(() => storeKey('hunter2')).toThrow(/at least 32/);
});
