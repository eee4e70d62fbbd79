// The whole of a worker thread, which the build makes into dist/convert/. Nothing imports this file.
import { parentPort, workerData } from 'node:worker_threads';
import type { Source } from './index.js';

const source: Source = workerData;
parentPort?.postMessage(
  'pdf' in source
    ? await (await import('./pdf.js')).readPdf(source.pdf, source.enough)
    : (await import('./html.js')).readHtml(source.html, source.url),
);
