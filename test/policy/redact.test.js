import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { isOrdinaryWord } from '../../src/lib/secret-values.js';
import { createRedactor, redactField } from '../../src/policy/redact.js';

const base64 = (text, alphabet = 'base64') => Buffer.from(text).toString(alphabet);
/** Built here, so that no scanner takes this file for a leak. */
const random = (length) => 'aB3dE5gH7j'.repeat(10).slice(0, length);

describe('by value', () => {
  const secret = 'p@ss "wörd"/+?>~1';
  const { redact } = createRedactor([secret], { shapes: false });

  test.each([
    ['as it is', secret],
    ['in JSON', JSON.stringify(secret).slice(1, -1)],
    ['in ASCII JSON', 'p@ss \\"w\\u00f6rd\\"/+?>~1'],
    ['in JSON inside JSON', JSON.stringify(JSON.stringify(secret).slice(1, -1)).slice(1, -1)],
    ['in a URL', encodeURIComponent(secret)],
    ['in a form', new URLSearchParams({ a: secret }).toString().slice(2)],
    ['in base64', base64(secret)],
    ['in base64url', base64(secret, 'base64url')],
  ])('masks a value %s', (_form, text) => expect(redact(`<${text}>`)).toBe('<[REDACTED]>'));

  test.each(['a:', 'ab:', 'abc:'])('masks a value encoded after %s', (user) => {
    expect(redact(base64(`${user}${secret}\n`))).toMatch(/^.{3,7}\[REDACTED\].{0,5}$/);
  });

  test('leaves no part of values that overlap', () => {
    const redactor = createRedactor(['abcdefgh', 'abcdefghij']);
    redactor.add('ghijklmn');
    expect(redactor.redact('1 abcdefghijklmn 2')).toBe('1 [REDACTED] 2');
  });

  test('ignores a value too short to tell from ordinary text', () => {
    expect(createRedactor(['', '1', 'true']).redact('1 is true')).toBe('1 is true');
  });

  test.each(['ollama', 'postgres', 'lm-studio', 'not-needed', 'development', 'rabbitmq', 'Example', '123456'])(
    'leaves the word %s in prose and code',
    (word) => {
      const text = `import ${word}\n${word}ql://${word}@host/${word} is ${word}. image: ${word}:16`;
      expect(createRedactor([word]).redact(text)).toBe(text);
    },
  );

  test.each(['password: §', 'db://me:§@host', '{"apiKey": "§"}', 'run --password §', 'the password is §.'])(
    'masks a password that is a word in %s',
    (frame) => {
      const { redact } = createRedactor(['swordfish'], { shapes: false });
      expect(redact(frame.replace('§', 'swordfish'))).toBe(frame.replace('§', '[REDACTED]'));
    },
  );

  test('an id tells secrets apart, and depends on the key', () => {
    const masks = (byte) =>
      createRedactor([], { key: () => Buffer.alloc(32, byte) })
        .find('token=abc123 token=abc124 password=abc123')
        .map(({ mask }) => mask);
    const [first, second, third] = masks(1);
    expect([first === second, first === third, masks(2).includes(first)]).toEqual([false, true, false]);
  });

  test('finds any value at any place', () => {
    const text = fc.string({ unit: 'binary' });
    const value = fc
      .string({ unit: 'grapheme', minLength: 6 })
      .filter((made) => made === made.trim() && !isOrdinaryWord(made));
    fc.assert(
      fc.property(text, value, text, (before, made, after) => {
        expect(createRedactor([made]).redact(before + made + after)).not.toContain(made);
      }),
    );
  });
});

describe('by shape', () => {
  const { redact } = createRedactor([]);
  const withIds = createRedactor([], { key: () => Buffer.alloc(32) }).redact;

  test.each([
    ['bad credentials: §.', `ghp_${random(36)}`],
    ['{"error":"line\\n§"}', `sk-proj-${random(40)}`],
    ['id §', `AKIA${'A2'.repeat(8)}`],
    ['§', `xoxb-12-${random(24)}`],
    ['cookie §;', `${base64('{"alg":"HS256"}', 'base64url')}.${base64('{"sub":"1"}', 'base64url')}.${random(43)}`],
    ['Authorization: Bearer §', random(12)],
    ['"authorization":"Basic §"', base64('me:letmein')],
    ['postgres://me:§@db.example/app', 'p@ssword'],
    ['https://api.example/?q=1&key=§&page=2', random(20)],
    ['https://api.example/?access_token=§', 'opaque'],
    ['failed with token=§ at 3', 'abc123'],
    ['password=§', 'letmein'],
    ['PATH=/bin\nSERVICE_API_KEY=§\nHOME=/h', 'plainword'],
    ['AWS_SECRET_ACCESS_KEY=§', `${random(20)}/${random(19)}`],
    ['DB_PASSWORD=§\n', 'a(b;c&d,1'],
    ['{"client_secret": "§"}', random(16)],
    ['{\\"apiKey\\":\\"§\\"}', random(16)],
    ["const password = '§';", 'hunter2'],
    ['password: §\n', 'hunter22'],
    ['A=1\nSTRIPE_SK=§\n', random(24)],
    ['export MAILGUN="§" # live', '9fceb02d0ae598e95dc970b74767f193'],
    ['SMTP_PASS="§"\r\n', 'two words'],
    ['https://files.example/a.pdf?sig=abc&api_key=§', random(20)],
    ['https://files.example/a.pdf?token=§', `ghp_${random(36)}`],
    ['https://api.example/v1/items?token=§', random(20)],
    ['https://api.telegram.org/bot123456789:§/getMe', `AA${random(33)}`],
    ['-----BEGIN RSA PRIVATE KEY-----§-----END RSA PRIVATE KEY-----', `\n${random(64)}\n${random(30)}==\n`],
    ['"-----BEGIN PRIVATE KEY-----§"', `\\n${random(64)}`],
  ])('masks %s', (frame, secret) => {
    expect(redact(frame.replace('§', secret))).toBe(frame.replace('§', '[REDACTED]'));
  });

  test.each([
    'apiKey: settings.key',
    'const token = await getToken();',
    'connect(password=password, api_key=args.key, token=tok)',
    'API_KEY=os.getenv("API_KEY")',
    'SECRET_KEY=config("SECRET_KEY")',
    'GITHUB_TOKEN=${GITHUB_TOKEN}',
    'sorted(items, key=len)',
    'password: string;',
    'if (token === other) secret = value2',
    '{"password": "Enter your password", "key": "PROJ-1234567890ab", "max_tokens": 4096}',
    'Authorization: Bearer ${token}',
    'Uses Bearer authentication.',
    'DB_SECRET=arn:aws:secretsmanager:eu-west-1:123456789012:secret:db-Ab12Cd',
    `https://files.example/f/12?token=${random(20)}&expires=1799999999`,
    `{"confirm_token":"${random(24)}","file_token":"${random(24)}","uploadToken":"${random(24)}"}`,
    'arn:aws:secretsmanager:eu-west-1:123456789012:secret:prod/db-Ab12Cd',
    'https://tracker.example/browse?key=PROJ-1234&x=1 https://s.example/?key=report-2024-q3',
    `https://b.s3.example/k?X-Amz-Credential=AKIA${'A2'.repeat(8)}%2F2026&X-Amz-Security-Token=${random(60)}&X-Amz-Signature=ab12`,
    `https://raw.example/o/r/main/a.txt?token=${random(29)}`,
    `https://x.example/object/sign/b/f?token=${base64('{"alg":"HS256"}', 'base64url')}.${base64('{"url":"f"}', 'base64url')}.${random(43)}`,
    'OpenAI(api_key="ollama")\nPOSTGRES_PASSWORD=postgres',
    `MODEL=claude-sonnet-4-20250514\nGIT_SHA=9fceb02d0ae598e95dc970b74767f193\nCLIENT_ID=${random(20)}\nDB=app_production2`,
    'commit 9fceb02d0ae598e95dc970b74767f19372d61af8',
    `"integrity": "sha512-${random(86)}=="`,
    'cache key=9fceb02d0ae598e95dc970b74767f19372d61af8',
    `{"nextPageToken":"${random(40)}","NextToken":"${random(40)}","cursor":"${base64('{"id":1234567890}')}"}`,
    `"a\\nnext_token=${random(20)}"`,
    `https://api.example/items?page_token=${random(30)}`,
    'task-management-and-planning-2024 sk-folding-cube-wrapper',
    'http://localhost:3000/@me ssh://git@host.example:22/repo',
    "if (text.startsWith('-----BEGIN PRIVATE KEY-----')) return;",
  ])('leaves %s', (text) => expect(redact(text)).toBe(text));

  test.each(['sk-', 'eyJ', 'Bearer ', 'ghp_', 'token='])('survives %s before ten million letters', (opening) => {
    expect(redact(`${opening}${'a'.repeat(1e7)} password=hunter2`).slice(-20)).toBe(' password=[REDACTED]');
  });

  test('masks a field of parsed JSON by its name', () => {
    const redactor = createRedactor([]);
    expect(redactField('dbPassword', 'hunter2', redactor)).toBe('[REDACTED]');
    expect(redactField('nextToken', random(20), redactor)).toBe(random(20));
    expect(redactField('note', 'use token=abc123', redactor)).toBe('use token=[REDACTED]');
  });

  test('can be switched off', () => {
    expect(createRedactor([], { shapes: false }).redact('password=hunter2')).toBe('password=hunter2');
  });

  test('keeps JSON valid, and changes nothing the second time', () => {
    const piece = fc.constantFrom(
      'token=',
      'PASSWORD=',
      'Bearer ',
      '"',
      '\\',
      '\n',
      '://a:',
      '@h',
      'secret": "',
      random(20),
    );
    fc.assert(
      fc.property(fc.array(piece), (pieces) => {
        const masked = withIds(JSON.stringify({ text: pieces.join('') }));
        expect(Object.keys(JSON.parse(masked))).toEqual(['text']);
        expect(withIds(masked)).toBe(masked);
      }),
    );
  });
});

test.each(['Xk29"fLq81z', 'Xk29\\fLq81z', "Xk29'fLq81z"])('the password %s is masked whole in JSON', (password) => {
  expect(createRedactor([]).redact(JSON.stringify({ password, a: 'b' }))).toBe('{"password":"[REDACTED]","a":"b"}');
});
