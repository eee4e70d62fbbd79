// Shell completion: a script for each shell, made from the declared commands.
import type { Command } from 'commander';
import { loadCatalog } from '../../../catalog/entries.js';
import { shellQuoted } from '../../../lib/quoting.js';
import type { Invocation } from '../command.js';

export type NameKind = 'servers' | 'entries' | 'toolsets';

export type Word = { readonly word: string; readonly about: string };

/** What can follow one command, in no shell's terms. */
export interface Stop {
  /** As in `postern mcp add`. */
  readonly path: string;
  /** Each way to get here: the parent's path, and then a name or an alias. */
  readonly routes: readonly string[];
  /** Subcommands, or the fixed choices of the first operand. */
  readonly words: readonly Word[];
  readonly flags: readonly Word[];
  /** Flags that take a value. With no choices, it is completed as a file. */
  readonly valued: readonly { readonly flags: readonly string[]; readonly choices: readonly string[] }[];
  readonly names?: NameKind;
}

export function outline(command: Command, parentPath?: string): Stop[] {
  const path = parentPath ? `${parentPath} ${command.name()}` : command.name();
  const help = command.createHelp();
  const children = help.visibleCommands(command).filter((child) => command.commands.includes(child));
  const options = [...help.visibleOptions(command), ...help.visibleGlobalOptions(command)];
  const choices = command.registeredArguments[0]?.argChoices ?? [];
  const stop: Stop = {
    path,
    routes: parentPath ? [command.name(), ...command.aliases()].map((name) => `${parentPath} ${name}`) : [],
    words: [
      ...children.map((child) => ({ word: child.name(), about: child.description() })),
      ...choices.map((word) => ({ word, about: '' })),
    ],
    flags: options.flatMap(({ long, short, description }) => {
      const word = long ?? short;
      return word ? [{ word, about: description }] : [];
    }),
    valued: options
      .filter((option) => option.required)
      .map(({ long, short, argChoices = [] }) => ({ flags: [long ?? [], short ?? []].flat(), choices: argChoices })),
    names: namesFor(command),
  };
  return [stop, ...children.flatMap((child) => outline(child, path))];
}

/** Told by what the first operand is called. */
function namesFor(command: Command): NameKind | undefined {
  const operand = command.registeredArguments[0]?.name();
  if (operand === 'entry') return 'entries';
  if (operand === 'toolsets') return 'toolsets';
  const isServer = operand === 'name' && command.parent?.name() === 'mcp' && command.name() !== 'add';
  return isServer || operand === 'server' ? 'servers' : undefined;
}

/** Each script walks the typed words to a command's path, and then looks up what may follow there. */
export const SCRIPTS = { bash, zsh, fish };

const fishQuoted = (text: string): string => `'${text.replace(/[\\']/g, '\\$&')}'`;

function bash(stops: readonly Stop[]): string {
  const plain = (words: readonly Word[]): string => shellQuoted(words.map(({ word }) => word).join(' '));
  const values = (choices: readonly string[]): string =>
    choices.length > 0 ? `COMPREPLY=($(compgen -W ${shellQuoted(choices.join(' '))} -- "$current")); return` : 'return';
  const offers = ({ words, flags, names }: Stop): string =>
    `next=${plain(words)} flags=${plain(flags)} names=${names ?? ''}`;
  return `# Add to ~/.bashrc: eval "$(postern completion bash)"
_postern() {
  local at=postern word next flags names current=\${COMP_WORDS[COMP_CWORD]}
  COMPREPLY=()
  for word in "\${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
${routeCases(stops)}
  done
  case "$at \${COMP_WORDS[COMP_CWORD-1]}" in
${valueCases(stops, values)}
  esac
  case $at in
${stops.map((stop) => `    ${shellQuoted(stop.path)}) ${offers(stop)} ;;`).join('\n')}
  esac
  if [[ $current == -* ]]; then next=$flags
  elif [[ -n $names ]]; then next=$(postern completion bash --names "$names" 2>/dev/null)
  fi
  COMPREPLY=($(compgen -W "$next" -- "$current"))
}
complete -o default -F _postern postern`;
}

function zsh(stops: readonly Stop[]): string {
  const described = (words: readonly Word[]): string =>
    `(${words.map(({ word, about }) => shellQuoted(about ? `${word}:${about}` : word)).join(' ')})`;
  const values = (choices: readonly string[]): string =>
    `${choices.length > 0 ? `compadd -- ${choices.map(shellQuoted).join(' ')}` : '_files'}; return`;
  const offers = ({ words, flags, names }: Stop): string =>
    `next=${described(words)} flags=${described(flags)} names=${names ?? ''}`;
  return `#compdef postern
# Add to ~/.zshrc, after compinit: eval "$(postern completion zsh)"
_postern() {
  local at=postern word names
  local -a next flags
  for word in "\${(@)words[2,CURRENT-1]}"; do
${routeCases(stops)}
  done
  case "$at \${words[CURRENT-1]}" in
${valueCases(stops, values)}
  esac
  case $at in
${stops.map((stop) => `    ${shellQuoted(stop.path)}) ${offers(stop)} ;;`).join('\n')}
  esac
  if [[ $PREFIX == -* ]]; then next=("\${flags[@]}")
  elif [[ -n $names ]]; then next=(\${(f)"$(postern completion zsh --names $names 2>/dev/null)"})
  fi
  if (( $#next )); then _describe postern next; else _files; fi
}
if [[ \${zsh_eval_context[-1]} == loadautofunc ]]; then _postern "$@"; else compdef _postern postern; fi`;
}

function fish(stops: readonly Stop[]): string {
  const routes = stops
    .filter((stop) => stop.routes.length > 0)
    .map(({ routes, path }) => `      case ${routes.map(fishQuoted).join(' ')}\n        set at ${fishQuoted(path)}`);
  return `# Save as ~/.config/fish/completions/postern.fish
function __postern_at
  set -l at postern
  for word in (commandline -opc)[2..-1]
    switch "$at $word"
${routes.join('\n')}
    end
  end
  test "$at" = "$argv[1]"
end
${stops.flatMap(fishRules).join('\n')}`;
}

function fishRules({ path, words, flags, valued, names }: Stop): string[] {
  const rules = words.map(({ word, about }) => `-f -a ${fishQuoted(word)} -d ${fishQuoted(about)}`);
  if (names) rules.push(`-f -a '(postern completion fish --names ${names} 2>/dev/null)'`);
  for (const { word, about } of flags) {
    const choices = valued.find((option) => option.flags.includes(word))?.choices;
    const value = choices && (choices.length > 0 ? ` -x -a ${fishQuoted(choices.join(' '))}` : ' -r -F');
    rules.push(
      `${word.replace(/^--?/, (dashes) => (dashes === '--' ? '-l ' : '-s '))}${value ?? ''} -d ${fishQuoted(about)}`,
    );
  }
  return rules.map((rule) => `complete -c postern -n "__postern_at ${fishQuoted(path)}" ${rule}`);
}

/** For bash and zsh alike. */
function routeCases(stops: readonly Stop[]): string {
  const cases = stops
    .filter(({ routes }) => routes.length > 0)
    .map(({ routes, path }) => `      ${routes.map(shellQuoted).join('|')}) at=${shellQuoted(path)} ;;`);
  return ['    case "$at $word" in', ...cases, '    esac'].join('\n');
}

function valueCases(stops: readonly Stop[], body: (choices: readonly string[]) => string): string {
  return stops
    .flatMap(({ path, valued }) =>
      valued.map(({ flags, choices }) => {
        const patterns = flags.map((flag) => shellQuoted(`${path} ${flag}`));
        return `    ${patterns.join('|')}) ${body(choices)} ;;`;
      }),
    )
    .join('\n');
}

/** A name that a shell would have to quote is left out. */
export async function printNames(invocation: Invocation, kind: NameKind): Promise<void> {
  const host = await invocation.openHost({ notify: () => {} });
  const named = kind === 'entries' ? (await loadCatalog(host)).entries : host.config.settings.servers;
  const builtIn = kind === 'toolsets' ? host.builtinTools().flatMap(({ toolset, name }) => [toolset, name]) : [];
  for (const name of new Set([...named.map(({ name }) => name), ...builtIn])) {
    if (/^[\w.-]+$/.test(name)) invocation.print(name);
  }
}
