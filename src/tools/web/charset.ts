import { isUtf8 } from 'node:buffer';

const MARKS = { efbbbf: 'utf-8', fffe: 'utf-16le', feff: 'utf-16be' };
/** Browsers look at 1024 bytes, but real pages declare it later. */
const DECLARATION_BYTES = 8192;

/** In a browser's order: the byte order mark, the header, the page's own word, and last a guess. */
export function decodePage(bytes: Buffer, contentType: string): string {
  const start = bytes.toString('latin1', 0, DECLARATION_BYTES);
  const labels = [
    Object.entries(MARKS).find(([mark]) => bytes.toString('hex', 0, 3).startsWith(mark))?.[1],
    /charset\s*=\s*["']?([\w:-]+)/i.exec(contentType)?.[1],
    // A declaration that can be read as ASCII is not in UTF-16, whatever it says.
    /<(?:meta[^>]+charset|\?xml[^>]+encoding)\s*=\s*["']?(?!utf-16)([\w:-]+)/i.exec(start)?.[1],
  ];
  const declared = labels.find(isKnown) ?? (isUtf8(bytes) ? 'utf-8' : 'windows-1252');
  // As a stream, since in some versions of Node the short cut for windows-1252 decodes Latin-1.
  const decoder = new TextDecoder(declared);
  return decoder.decode(bytes, { stream: true }) + decoder.decode();
}

function isKnown(label: string | undefined): boolean {
  try {
    return label !== undefined && new TextDecoder(label).encoding !== '';
  } catch {
    return false;
  }
}
