// Preloaded into the gateway and the hub. On SIGUSR2 it notes the memory and handles that outlive a garbage collection.
const { spawn } = require('node:child_process');
const { appendFileSync, openSync, readdirSync } = require('node:fs');
const { Socket } = require('node:net');
const { getHeapCodeStatistics } = require('node:v8');

const { SOAK_SAMPLES, SOAK_SABOTAGE } = process.env;
const hoard = [];

process.on('SIGUSR2', () => {
  if (SOAK_SABOTAGE) leak();
  globalThis.gc();
  const { heapUsed, external, rss } = process.memoryUsage();
  // Compiled code grows for many minutes, as more of it gets hot.
  const code = getHeapCodeStatistics();
  const sample = {
    heapMiB: (heapUsed + external - code.code_and_metadata_size - code.bytecode_and_metadata_size) / 2 ** 20,
    residentMiB: rss / 2 ** 20,
    files: readdirSync('/dev/fd').length,
    handles: process.getActiveResourcesInfo().length,
  };
  appendFileSync(SOAK_SAMPLES, `${JSON.stringify(sample)}\n`);
});

function leak() {
  hoard.push(Buffer.alloc(8 * 2 ** 20, 1));
  for (let count = 0; count < 8; count++)
    hoard.push(
      openSync(__filename),
      setInterval(() => {}, 1e6),
    );
  for (let count = 0; count < 2; count++) spawn('cat', { stdio: ['pipe', 'ignore', 'ignore'] });
}

if (SOAK_SABOTAGE) {
  const { write } = Socket.prototype;
  Socket.prototype.write = function (data, ...rest) {
    if (/^\{.*"tools\/call".*\n$/.test(data)) write.call(this, data);
    return write.call(this, data, ...rest);
  };
}
