// Writes the references that are made from the code. With --check, fails where one is stale.
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { build } from 'esbuild';

process.chdir(join(import.meta.dirname, '..'));
const outfile = join(process.cwd(), `node_modules/.cache/reference-${process.pid}.mjs`);
await build({
  stdin: {
    contents: "export * from './src/config/reference.ts'; export { declareProgram } from './src/apps/cli/program.ts';",
    resolveDir: '.',
  },
  bundle: true,
  packages: 'external',
  format: 'esm',
  platform: 'node',
  outfile,
});
const { renderConfigKeys, renderConfigSchema, declareProgram } = await import(pathToFileURL(outfile));
rmSync(outfile);

const cell = (text) => text.replaceAll('|', '\\|');

function* sections(command, path) {
  const flags = command.options.filter((option) => !option.hidden);
  const help = command.createHelp();
  if (command.commands.length === 0 || flags.length > 0) {
    const operands = command.registeredArguments.map((argument) => {
      const name = `${argument.name().toUpperCase()}${argument.variadic ? '...' : ''}`;
      return argument.required ? name : `[${name}]`;
    });
    const aliases = command.aliases().length > 0 ? ` Also: \`${command.aliases().join('`, `')}\`.` : '';
    const rows = flags.map((option) => `| \`${cell(option.flags)}\` | ${cell(help.optionDescription(option))} |`);
    const table = rows.length > 0 ? `\n| Flag | Meaning |\n|---|---|\n${rows.join('\n')}\n` : '';
    yield `## \`${[...path, ...operands].join(' ')}\`\n\n${command.description()}.${aliases}\n${table}`;
  }
  for (const child of help.visibleCommands(command)) {
    if (child.name() !== 'help') yield* sections(child, [...path, child.name()]);
  }
}

function between(file, name, text) {
  const marked = new RegExp(`(<!-- ${name}:start -->)[^]*(<!-- ${name}:end -->)`);
  const page = readFileSync(file, 'utf8');
  if (!marked.test(page)) throw new Error(`${file} has no ${name} markers`);
  return page.replace(marked, (_all, start, end) => `${start}\n${text.trim()}\n${end}`);
}

const commands = [
  ...sections(
    declareProgram(async () => {}),
    ['postern'],
  ),
].join('\n');
const wanted = {
  'config.schema.json': renderConfigSchema(),
  'docs/configuration.md': between('docs/configuration.md', 'keys', renderConfigKeys()),
  'docs/commands.md': between('docs/commands.md', 'commands', commands),
};
for (const [file, text] of Object.entries(wanted)) {
  if (existsSync(file) && readFileSync(file, 'utf8') === text) continue;
  if (process.argv.includes('--check')) {
    console.error(`${file} is stale. Run: npm run reference`);
    process.exitCode = 1;
  } else writeFileSync(file, text);
}
