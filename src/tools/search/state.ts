import type { Encoding } from '../files/encoding.js';
import type { Kit } from '../kit.js';
import type { Timed } from './patterns.js';

/** One search while it runs. */
export interface Search {
  readonly kit: Kit;
  readonly encoding: Encoding | undefined;
  readonly timed: Timed;
  readonly skipped: { guarded: number; too_big: number; unreadable: number };
  /** Whether time ran out. */
  late: boolean;
  /** Throws when the call is cancelled. */
  goesOn(): boolean;
  /** A path as the model can give it back. */
  nameOf(path: string): string;
}
