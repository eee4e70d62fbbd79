import type { Command } from 'commander';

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
