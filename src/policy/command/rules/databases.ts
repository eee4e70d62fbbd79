import { reachesEveryRow, readingsOf, START } from '../../sql.js';
import { hasAnyForm } from '../arguments.js';
import { among } from '../run.js';
import { tasksOf } from '../shell/tasks.js';
import type { Rule, Subject } from './rule.js';

const SQL_CLIENTS = `psql pgcli mysql mariadb mycli sqlite3 sqlite litecli duckdb sqlcmd sqlplus clickhouse \
clickhouse-client cockroach cqlsh snowsql bq usql trino beeline hive influx wrangler turso prisma`;

/** These are wider than the patterns for an MCP tool's arguments, which may be prose. */
const DROP = new RegExp(String.raw`${START}drop\s(?!not\s|default\b)\S`);
const ALTER = new RegExp(String.raw`${START}alter\s`);
const DROP_CLAUSE = /\sdrop\s(?!not\s|default\b)/;
const TRUNCATE = new RegExp(String.raw`${START}truncate\s[^(]`);
const CHANGE = new RegExp(
  String.raw`^\s?(?:update|delete)\s(?=\S)|${START}(?:delete\sfrom|update\s\S+\s(?:\w+\s){0,2}set)\s`,
);

function statements({ program, args, stdin = '' }: Subject): string[] {
  if (!among(program, SQL_CLIENTS)) return [];
  const given = args.map((arg) => arg.replace(/^--[\w-]+=|^-[ceQq]/, ''));
  return [...given, stdin].flatMap(readingsOf).flatMap((code) => code.split(';'));
}

const RESETS = [
  'dropdb|dropuser|pg_dropcluster|pg_resetwal',
  'mysqladmin ... drop|shutdown',
  'pg_restore -c|--clean',
  'mongorestore --drop',
  'redis-cli|valkey-cli flushall|flushdb|shutdown|del|unlink',
  'kafka-topics|kafka-topics.sh --delete',
  'rabbitmqctl reset|force_reset|purge_queue|delete_*',
  'prisma migrate reset',
  'prisma db push --force-reset|--accept-data-loss',
  'supabase db reset',
  'rails|rake|sequelize|sequelize-cli ... db:drop*|db:reset|db:purge|db:schema:load|db:migrate:reset|db:truncate_all',
  'php|artisan|sail ... migrate:fresh|migrate:reset|migrate:refresh|db:wipe|doctrine:*:drop',
  'python|python3|django-admin|manage.py ... flush|reset_db',
  'mix ecto.drop|ecto.reset',
  'dotnet ef database drop',
  'typeorm schema:drop',
  'flyway clean',
  'alembic downgrade base',
  'sqlx|diesel database drop|reset',
];

const LOSES_DATA = /^--(?:(?:accept|allow)-data-?loss|force-reset)(?:=true)?$/;
const SCHEMA_TASK = /(?:^|[:_-])(?:db|database|schema|migrate|migrations?|prisma|drizzle)[:_-]/;

/** A flag that says so means the same to any tool, and to a package script that hands it on. */
function acceptsDataLoss(subject: Subject): boolean {
  const { program, args } = subject;
  if (args.some((arg) => LOSES_DATA.test(arg))) return !among(program, 'echo printf grep rg ag git man');
  return tasksOf(subject).some(
    (task) =>
      SCHEMA_TASK.test(task) &&
      (/[:_-](?:reset|drop|fresh|wipe|nuke|force)(?:$|[:_-])/.test(task) || args.includes('--force')),
  );
}

export const DATABASES: readonly Rule[] = [
  {
    id: 'sql-drop',
    reason: 'drops a table, column or database',
    when: (subject) =>
      statements(subject).some(
        (statement) => DROP.test(statement) || (ALTER.test(statement) && DROP_CLAUSE.test(statement)),
      ),
    matches: [
      'psql -c "DROP TABLE users"',
      'echo "drop database a;" | mysql',
      'sqlite3 a.db <<E\nselect 1;\nalter table a drop column b;\nE',
      'docker exec db psql -c "drop schema a"',
      'psql <<E\n--tidy up\nDROP TABLE a;\nE',
      'mysql <<E\n# tidy up\nDROP TABLE a;\nE',
      "psql <<'E'\n\\c app\nDROP TABLE a;\nE",
      'psql -c "/** tidy up */ DROP TABLE a"',
      "psql -c 'DO $$ BEGIN DROP TABLE a; END $$'",
    ],
    passes: [
      `psql -c "select 'drop table a'"`,
      'grep -r "DROP TABLE" migrations',
      'echo "DROP TABLE a" > a.sql',
      'psql -c "alter table a alter b\ndrop not null"',
    ],
  },
  {
    id: 'sql-truncate',
    reason: 'empties a table',
    when: (subject) => statements(subject).some((statement) => TRUNCATE.test(statement)),
    matches: ['mysql -e "truncate table a"', 'psql <<E\n--tidy up\ntruncate a;\nE'],
    passes: ['mysql -e "select truncate(1.5, 0)"'],
  },
  {
    id: 'sql-every-row',
    reason: 'deletes or overwrites every row of a table',
    when: (subject) => statements(subject).some((statement) => reachesEveryRow(statement, CHANGE)),
    matches: [
      'psql -c "DELETE FROM users"',
      'sqlite3 a.db "update a set b = 1"',
      'psql -c "delete from a -- where id = 1"',
      'psql -c "delete from a where 1=1"',
      'psql -c "WITH b AS (SELECT 1) DELETE FROM a"',
      'psql -c "UPDATE a SET b = (SELECT c FROM d WHERE e = 1)"',
      'mysql -e "UPDATE a JOIN b USING (id) SET c = 1"',
      'sqlite3 a.db <<E\n.headers on\nDELETE FROM a;\nE',
      'sqlcmd -Q "DELETE a"',
    ],
    passes: [
      'psql -c "DELETE FROM users WHERE id = 7"',
      'psql -c "update a\nset b = lower(c)\nwhere id = 7"',
      'psql -c "insert into a values (1) on conflict (id) do\nupdate set b = 1"',
      'psql -c "create table a (b int references c on\ndelete cascade)"',
    ],
  },
  {
    id: 'nosql-drop',
    reason: 'drops or empties a collection',
    forms: ['mongo|mongosh'],
    when: ({ args, stdin = '' }) => /\.(?:drop|dropDatabase|deleteMany|remove)\(/.test(args.join(' ') + stdin),
    matches: ['mongosh --eval "db.dropDatabase()"'],
    passes: ['mongosh --eval "db.a.find()"'],
  },
  {
    id: 'database-reset',
    reason: 'drops, empties or resets a database',
    forms: RESETS,
    matches: [
      'dropdb app',
      'redis-cli -n 2 FLUSHALL',
      'npx prisma migrate reset',
      'bin/rails db:drop',
      'php artisan migrate:fresh',
      'python manage.py flush',
    ],
    passes: ['createdb app', 'redis-cli get flushall', 'npx prisma migrate dev', 'rails db:migrate'],
  },
  {
    id: 'schema-data-loss',
    reason: 'forces a schema on a database or undoes migrations, which can drop tables and columns',
    when: (subject) =>
      !hasAnyForm(subject, [...RESETS, `${subject.program} --help|--dry-run|--pretend|--sql`]) &&
      (acceptsDataLoss(subject) ||
        hasAnyForm(subject, [
          'drizzle-kit push|push:* --force',
          'atlas schema apply --auto-approve',
          'atlas schema|migrate clean|down',
          'skeema push --allow-unsafe',
          'typeorm|typeorm-ts-node-commonjs|typeorm-ts-node-esm schema:sync|schema:drop|migration:revert',
          'mikro-orm|mikro-orm-esm schema:drop|schema:fresh|schema:update -r|--run !--safe',
          'knex|kysely|mikro-orm|payload|ace|node|php|artisan|sail ... migrate:rollback|migrate:down|migrate:fresh|migrate:reset|migrate:refresh|migration:down|migration:fresh|migration:refresh|migration:reset|migration:rollback|db:wipe|db:truncate',
          'rails|rake|sequelize|sequelize-cli ... db:rollback|db:migrate:undo*|db:migrate:down|db:migrate:redo|db:seed:replant|db:seed:undo*|db:structure:load',
          'php|console|symfony ... doctrine:schema:update --force',
          'php|console|symfony ... doctrine:fixtures:load|doctrine:*:drop !--append',
          'python|python3|django-admin|manage.py ... migrate * zero',
          'alembic|aerich downgrade',
          'flask db downgrade',
          'mix ecto.rollback',
          'dotnet ef database update 0',
          'goose|dbmate|migrate|db-migrate|node-pg-migrate|sql-migrate|migrate-mongo|graphile-migrate ... down|down-to|drop|reset|redo|rollback',
          'sqlx|diesel|sea-orm-cli|supabase migrate|migration revert|redo|down|fresh|refresh|reset',
          'liquibase drop-all|dropall|rollback|rollback-count|rollbackcount|rollback-to-date',
          'flyway undo',
          'sqitch revert|rebase',
          'mvn|mvnw|gradle|gradlew ... flyway:clean|flywayclean|liquibase:dropall|dropall',
          'wp db reset|drop|clean',
          'drush sql-drop|sql:drop|site:install|si',
        ])),
    matches: [
      'npx drizzle-kit push --force',
      'pnpm --filter db drizzle-kit push --force',
      'yarn run drizzle-kit push --force',
      'deno run -A npm:drizzle-kit@latest push --force',
      'node node_modules/drizzle-kit/bin.cjs push --force',
      'npm run db:push -- --accept-data-loss',
      'pnpm db:reset',
      'bunx knex migrate:rollback --all',
      'atlas schema apply --auto-approve',
      'uv run alembic downgrade -1',
    ],
    passes: [
      'npx drizzle-kit generate',
      'npx drizzle-kit push',
      'npm run db:migrate',
      'knex migrate:latest',
      'alembic downgrade a:b --sql',
      'grep -r -- --accept-data-loss .',
    ],
  },
];
