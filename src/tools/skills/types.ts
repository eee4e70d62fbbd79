import type { Settings } from '../../config/settings.js';
import type { Home } from '../../lib/home.js';
import type { Environment, Redactor } from '../../lib/runtime.js';
import type { Notes } from '../../store/notes.js';
import type { KnownPaths } from '../../types/findings.js';

export interface SkillOptions {
  readonly home: Home;
  readonly knownPaths: KnownPaths;
  readonly notes: Notes;
  readonly redactor: Redactor;
  settings(): Settings;
  env(): Environment;
  /** Whether the owner has trusted this content with `postern scan file --trust`. */
  isTrusted(text: string): Promise<boolean>;
  /** Whether a variable holds one of postern's provider or bot keys. */
  isOwnKey(name: string): boolean;
}
