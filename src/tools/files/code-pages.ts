// Encodings other than Unicode's. Their tables are large, so this is loaded only for a call that names one.
import iconv from 'iconv-lite';

export interface Encoding {
  readonly name: string;
  /** What is not valid becomes U+FFFD. */
  decode(bytes: Buffer): string;
  /** Does not check that the encoding has every character. */
  encode(text: string): Buffer;
  /** For one file, piece by piece. `isValid` tells of all the bytes so far. */
  pieceDecoder(): { isValid: boolean; next(piece: Buffer, isLast: boolean): string };
}

export function codePage(name: string): Encoding | undefined {
  // Lines are found by their bytes, which rules out UTF-7, UTF-32 and the like.
  if (!iconv.encodingExists(name) || iconv.encode('a+\r\n', name).toString('latin1') !== 'a+\r\n') return undefined;
  return {
    name,
    decode: (bytes) => iconv.decode(bytes, name, { stripBOM: false }),
    encode: (text) => iconv.encode(text, name),
    pieceDecoder() {
      const decoder = iconv.getDecoder(name, { stripBOM: false });
      return {
        isValid: true,
        next(piece, isLast) {
          const text = decoder.write(piece) + ((isLast && decoder.end()) || '');
          this.isValid &&= !text.includes('\ufffd');
          return text;
        },
      };
    },
  };
}
