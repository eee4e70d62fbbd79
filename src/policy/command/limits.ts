// Limits on the work of judging one line.

export const LIMITS = {
  characters: 200_000,
  /** Counting each pass through a loop and each call of a function. */
  commands: 5_000,
  /** Of all those commands together. */
  words: 50_000,
  /** All text made by expanding words and reading nested scripts. */
  expandedCharacters: 2_000_000,
  /** Times that `<<` appears in one script. The parser's time grows with the square of this. */
  heredocs: 2_000,
  /** Syntax nodes and launchers inside one another. */
  depth: 200,
} as const;

export class OverLimit extends Error {}

/** Counts the work done on one line, and throws `OverLimit` when it is too much. */
export class Budget {
  #commands = 0;
  #words = 0;
  #characters = 0;
  #depth = 0;

  command(words: readonly string[], cwd: string): void {
    if (++this.#commands > LIMITS.commands) throw new OverLimit(`runs more than ${LIMITS.commands} commands`);
    this.#words += words.length;
    if (this.#words > LIMITS.words) throw new OverLimit(`has more than ${LIMITS.words} words`);
    // Every word may be looked at as a path under `cwd`.
    for (const word of words) this.spend(word.length + cwd.length);
  }

  script(text: string): void {
    this.spend(text.length);
    if (text.split('<<').length > LIMITS.heredocs + 1) throw new OverLimit(`has more than ${LIMITS.heredocs} heredocs`);
    // The parser would find this out too, but only after reading the text once for each level.
    let open = 0;
    for (const [bracket] of text.matchAll(/[<>$]\(|\)/g)) {
      open = bracket === ')' ? Math.max(0, open - 1) : open + 1;
      if (open > LIMITS.depth / 4) throw new OverLimit('is nested too deeply');
    }
  }

  spend(characters: number): void {
    this.#characters += characters + 1;
    if (this.#characters > LIMITS.expandedCharacters) {
      throw new OverLimit(`expands to more than ${LIMITS.expandedCharacters} characters`);
    }
  }

  nested<T>(body: () => T): T {
    if (++this.#depth > LIMITS.depth) throw new OverLimit('is nested too deeply');
    this.spend(0);
    const result = body();
    this.#depth--;
    return result;
  }
}
