/** Outside text as a code block, where no markup takes effect. Discord and Slack cannot nest fences, so none is left inside. */
export function fenced(text: string): string {
  return `\`\`\`\n${text.replace(/`{3,}/g, (run) => `<${run.length} backticks>`)}\n\`\`\``;
}
