import type { JSX } from 'preact';

type Row = { before?: string; after?: string; changed: boolean };

/** `lines` start with `+`, `-` or a space. */
export function Difference({ lines }: { lines: readonly string[] }): JSX.Element {
  return (
    <table class="difference">
      <thead>
        <tr>
          <th>Pinned</th>
          <th>Now</th>
        </tr>
      </thead>
      <tbody>
        {sideBySide(lines).map(({ before, after, changed }, at) => (
          <tr key={at}>
            <td>{changed && before !== undefined ? <del>{before}</del> : before}</td>
            <td>{changed && after !== undefined ? <ins>{after}</ins> : after}</td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

/** Each added line goes beside the first removed line of its run that has no partner yet. */
function sideBySide(lines: readonly string[]): Row[] {
  const rows: Row[] = [];
  let unpaired: Row[] = [];
  for (const line of lines) {
    const text = line.slice(1);
    if (line.startsWith('+')) {
      const partner = unpaired.shift();
      if (partner) partner.after = text;
      else rows.push({ after: text, changed: true });
    } else if (line.startsWith('-')) {
      const row = { before: text, changed: true };
      rows.push(row);
      unpaired.push(row);
    } else {
      rows.push({ before: text, after: text, changed: false });
      unpaired = [];
    }
  }
  return rows;
}
