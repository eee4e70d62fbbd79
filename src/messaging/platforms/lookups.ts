import { systemClock } from '../../lib/clock.js';

const MOST_REMEMBERED = 10_000;
const ASK_AGAIN_MS = 60_000;

/** Facts by id, each asked for once. A look-up that fails gives `undefined`, and is not repeated for a minute. */
export interface Lookups<T> {
  get(id: string): Promise<T | undefined>;
  set(id: string, value: T): void;
}

export function createLookups<T>(ask: (id: string) => Promise<T | undefined>): Lookups<T> {
  const known = new Map<string, Promise<T | undefined>>();
  const keep = (id: string, value: Promise<T | undefined>): Promise<T | undefined> => {
    const [oldest] = known.keys();
    if (oldest !== undefined && known.size >= MOST_REMEMBERED) known.delete(oldest);
    known.set(id, value);
    return value;
  };
  const lookUp = (id: string): Promise<T | undefined> => {
    const forget = (): void => void (known.get(id) === answer && known.delete(id));
    const answer = ask(id).then((value) => {
      if (value === undefined) systemClock.after(ASK_AGAIN_MS, forget, { background: true });
      return value;
    });
    return keep(id, answer);
  };
  return {
    get: (id) => known.get(id) ?? lookUp(id),
    set: (id, value) => void keep(id, Promise.resolve(value)),
  };
}
