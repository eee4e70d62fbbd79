export interface InTurn {
  <T>(work: () => Promise<T>): Promise<T>;
  /** Resolves when the work given so far has settled. Never rejects. */
  idle(): Promise<void>;
}

/** Runs each piece of work once the one before it has settled. */
export function createQueue(): InTurn {
  let last = Promise.resolve();
  const ignore = (): void => {};
  const inTurn = <T>(work: () => Promise<T>): Promise<T> => {
    const result = last.then(work);
    last = result.then(ignore, ignore);
    return result;
  };
  return Object.assign(inTurn, { idle: () => last });
}
