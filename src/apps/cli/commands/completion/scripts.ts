import { shellQuoted } from '../../../../lib/quoting.js';
import type { Stop, Word } from './outline.js';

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
