type Paint = (text: string) => string;

const CODES = {
  bold: [1, 22],
  dim: [2, 22],
  italic: [3, 23],
  underline: [4, 24],
  strike: [9, 29],
  red: [31, 39],
  green: [32, 39],
  yellow: [33, 39],
  cyan: [36, 39],
} as const;

function paint(name: keyof typeof CODES): Paint {
  const [on, off] = CODES[name];
  return (text) => (process.env.NO_COLOR ? text : `\x1b[${on}m${text}\x1b[${off}m`);
}

/** For text that is already `printable`. */
export const style: Readonly<Record<keyof typeof CODES, Paint>> = {
  bold: paint('bold'),
  dim: paint('dim'),
  italic: paint('italic'),
  underline: paint('underline'),
  strike: paint('strike'),
  red: paint('red'),
  green: paint('green'),
  yellow: paint('yellow'),
  cyan: paint('cyan'),
};
