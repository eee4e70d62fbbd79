import { dirname } from 'node:path';

/** Discard port: no default reaches an outside service. */
const NOWHERE = 'http://127.0.0.1:9';

export const environmentOf = (userHome) => ({
  HOME: userHome,
  PATH: `${dirname(process.execPath)}:/usr/bin:/bin`,
  LANG: 'C.UTF-8',
  NO_COLOR: '1',
  OLLAMA_HOST: NOWHERE,
  HF_ENDPOINT: NOWHERE,
  POSTERN_OSV_URL: NOWHERE,
  POSTERN_REGISTRY_URL: NOWHERE,
});
