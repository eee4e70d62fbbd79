import { expect, test } from 'vitest';
import { isSecretVariable } from '../../src/lib/secret-values.js';

test.each(['qzkvhtwpxmrbnjdc', 'QzkvhTwpxmrBnjdc', 'fdbeacfd7bacedfa', 'QZKVHTW4XMRBNJDC'])(
  'the key %s is a secret under any name, whatever its alphabet',
  (value) => expect(isSecretVariable('ACME', value)).toBe(true),
);

test.each(['internationalization', 'MyApplicationService', 'production-environment', '1234567890123456789'])(
  '%s is a setting',
  (value) => expect(isSecretVariable('ACME', value)).toBe(false),
);
