import type { JSX } from 'preact';
import { MAX_ROWS } from '../../protocol.js';
import { Button } from './button.js';

export const PAGE_SIZE = 100;

/** Offers older rows, where the limit may have cut some off. */
export function More(props: { found: number; limit: number; setLimit(limit: number): void }): JSX.Element | null {
  const { found, limit, setLimit } = props;
  if (found < limit || limit >= MAX_ROWS) return null;
  return (
    <div class="row">
      <Button onClick={() => setLimit(Math.min(limit * 2, MAX_ROWS))}>Show older</Button>
    </div>
  );
}
