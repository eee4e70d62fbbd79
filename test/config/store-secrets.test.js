import { expect, test } from 'vitest';
import { findStoreSecrets } from '../../src/credentials/store.js';

const KEY = 'k'.repeat(32);
const left = (env, template, url) => Object.keys(findStoreSecrets(env, template, url).withhold(env));

test("a home with its own store keeps a project's database variables, and still withholds a key", () => {
  const env = { DATABASE_URL: 'postgres://app@db/app', PGHOST: 'db', POSTERN_STORE_KEY: KEY, COPY: KEY };
  expect(left(env)).toEqual(['DATABASE_URL', 'PGHOST']);
});

test('the parts of the URL go, but not the variables that every program needs', () => {
  const env = { USER: 'ada', DB_HOST: 'db', SPARE: 'db2', PGPORT: '1', PG_COLOR: 'auto', EDITOR: 'vi' };
  expect(left(env, 'postgres://${USER}@${DB_HOST:-${env:SPARE}}/team')).toEqual(['USER', 'PG_COLOR', 'EDITOR']);
});

test.each([
  ['postgres://team:p%40ss+1@db/team', 'p@ss+1'],
  ['postgres://team@db/team?sslmode=require&password=p%26ss1', 'p&ss1'],
  ['postgres://team:100%sure@/team?host=/run/postgresql', '100%sure'],
])('the password of %s goes under any name, and is masked', (url, password) => {
  expect(left({ ONE: password, TWO: `--db=${url}`, OTHER: 'x' }, '${cmd:pass db}', url)).toEqual(['OTHER']);
  expect(findStoreSecrets({}, url).values).toContain(password);
});

test('a password that is a plain word takes nothing else with it', () => {
  const url = 'postgres://postgres:postgres@db/team';
  const env = { LIBS: '/usr/lib/postgresql', USER: 'postgres', DSN: 'postgres://postgres:postgres@db/other' };
  expect(left(env, url)).toEqual(['LIBS', 'USER']);
  expect(findStoreSecrets(env, url).values).not.toContain('postgres');
});
