import { defineConfig } from 'vitest/config';

const ONLY = { slow: 'test/slow/**/*.test.js', keep: 'test/fixtures/homes/make.js' };

// test/slow/ takes minutes and the package registries, so only `npm run test:slow` runs it.
export default defineConfig(({ mode }) => ({
  test: {
    include: [ONLY[mode] ?? 'test/**/*.test.js'],
    exclude: mode === 'slow' ? [] : ['test/slow/**'],
    globalSetup: ['test/support/store-server.js'],
    setupFiles: ['test/support/seed.js'],
    testTimeout: 60_000,
    hookTimeout: 60_000,
    // Loading the source afresh for each file would take a quarter of the time. It keeps no state in modules.
    isolate: mode === 'slow',
    reporters: ['default', './test/faults/reporter.js'],
    restoreMocks: true,
    // Most tests wait on child processes, so more workers than cores is faster.
    maxWorkers: 4,
  },
}));
