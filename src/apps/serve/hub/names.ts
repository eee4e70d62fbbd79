import { sha256 } from '../../../lib/ids.js';

/** Providers take 64 characters, and a client puts `mcp__postern-hub__` in front. */
export const MAX_NAME_LENGTH = 46;
const TAG_LENGTH = 6;
const MAX_REMEMBERED = 100_000;

export type Named = { readonly server: string; readonly own: string };

/** `<server>__<name>`, or with `keep` the server's own name. While the process lives, a name never passes to another. */
export class HubNames {
  readonly #keep: boolean;
  readonly #given = new Map<string, string>();
  readonly #taken = new Set<string>();

  constructor(keep: boolean) {
    this.#keep = keep;
  }

  /** Those whose name needs no change choose first, so the order of a list does not decide. */
  assign<Item extends Named>(items: readonly Item[]): Map<string, Item> {
    if (this.#given.size > MAX_REMEMBERED + items.length)
      for (const memory of [this.#given, this.#taken]) memory.clear();
    for (const item of items) if (joined(item) === clean(joined(item))) this.#nameOf(item);
    return new Map(items.map((item) => [this.#nameOf(item), item]));
  }

  #nameOf(item: Named): string {
    const key = JSON.stringify([item.server, item.own]);
    const name = this.#given.get(key) ?? this.#freeName(item, key);
    this.#given.set(key, name);
    this.#taken.add(name);
    return name;
  }

  #freeName(item: Named, key: string): string {
    if (this.#keep && !this.#taken.has(item.own)) return item.own;
    const plain = clean(joined(item));
    if (plain.length <= MAX_NAME_LENGTH && !this.#taken.has(plain)) return plain;
    // The tool's own name says more than its server's, so that is cut first.
    const room = MAX_NAME_LENGTH - TAG_LENGTH - 1;
    const server = clean(item.server).slice(0, Math.max(12, room - 2 - item.own.length));
    const stem = clean(joined({ server, own: item.own })).slice(0, room);
    for (let attempt = 0; ; attempt++) {
      const name = `${stem}_${sha256(key + attempt).slice(0, TAG_LENGTH)}`;
      if (!this.#taken.has(name)) return name;
    }
  }
}

function joined({ server, own }: Named): string {
  return `${server}__${own}`;
}

function clean(name: string): string {
  return name.replace(/[^\w-]/gu, '_');
}
