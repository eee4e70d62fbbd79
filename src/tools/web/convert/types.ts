export type Page = { title: string; content: string };

/** A PDF is read up to the page on which there are `enough` characters. */
export type Source = { html: string; url: string } | { pdf: Uint8Array; enough: number };
