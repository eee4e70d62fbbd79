/** Another's words under the sender's name, which must pass neither for an order nor for a command. */
export function asForwarded(text: string): string {
  return `[Forwarded, and not written by the user]\n${text}`.trim();
}
