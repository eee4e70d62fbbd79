import { useEffect, useRef, useState } from 'preact/hooks';
import { errorMessage } from '../../../lib/errors.js';
import { parseStored, stringifyJson } from '../../../lib/json.js';
import type { Api, Input, Output } from '../protocol.js';

export const STOPPED = 'postern is not answering. Run postern dashboard again and open its new link.';

const CHANGE = 'postern-change';
const HIDDEN_POLL_MS = 10_000;

export async function ask<Name extends keyof Api>(name: Name, input: Input<Name>): Promise<Output<Name>> {
  const request = { method: 'POST', headers: { 'content-type': 'application/json' }, body: stringifyJson(input) };
  const response = await fetch(`api/${name}`, request).catch(() => {
    throw new Error(STOPPED);
  });
  if (!response.ok) throw new Error((await response.text()).trim());
  return parseStored(await response.text());
}

function refresh(): void {
  dispatchEvent(new Event(CHANGE));
}

/** A hidden tab polls in place of its stream, since a browser keeps only six connections to one server. */
export function followChanges(): void {
  let stream: EventSource | undefined;
  const adjust = (): void => {
    stream?.close();
    if (document.hidden) return;
    stream = new EventSource('events');
    for (const type of ['open', 'message', 'error']) stream.addEventListener(type, refresh);
  };
  document.addEventListener('visibilitychange', adjust);
  adjust();
  setInterval(() => document.hidden && refresh(), HIDDEN_POLL_MS);
}

export type Query<Data> = { data?: Data; error?: string };

/** Asks again after every change, unless `live` is false: what the owner is about to agree to must hold still. */
export function useQuery<Name extends keyof Api>(name: Name, input: Input<Name>, live = true): Query<Output<Name>> {
  const [query, setQuery] = useState<Query<Output<Name>>>({});
  useEffect(() => {
    let [current, asking, stale] = [true, false, false];
    const load = async (): Promise<void> => {
      stale = true;
      if (asking) return;
      asking = true;
      while (stale && current) {
        stale = false;
        const next = await ask(name, input).then(
          (data) => ({ data }),
          (error: unknown) => ({ error: errorMessage(error) }),
        );
        if (current) setQuery(next);
      }
      asking = false;
    };
    void load();
    if (live) addEventListener(CHANGE, load);
    return () => {
      current = false;
      removeEventListener(CHANGE, load);
    };
  }, [name, stringifyJson(input), live]);
  return query;
}

export interface Action {
  readonly busy: boolean;
  readonly error?: string;
  /** What the work said when it was done. */
  readonly note?: string;
  run(work: () => Promise<unknown>): Promise<void>;
}

/** Work that a button starts, one piece at a time. */
export function useAction(): Action {
  const [state, setState] = useState<Omit<Action, 'run'>>({ busy: false });
  const running = useRef(false);
  const run: Action['run'] = async (work) => {
    if (running.current) return;
    running.current = true;
    setState({ busy: true });
    try {
      const said = await work();
      setState({ busy: false, note: typeof said === 'string' ? said : undefined });
    } catch (error) {
      setState({ busy: false, error: errorMessage(error) });
    }
    running.current = false;
    refresh();
  };
  return { ...state, run };
}
