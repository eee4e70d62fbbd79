import { optional, preset, section } from './key.js';
import { choice, flag, words } from './kinds.js';

export const gateway = section({
  owners: optional(
    words,
    'Narrows the owners to these allow-listed users, as `telegram:42` or `42`. The rest are guests.',
  ),
  guest_toolsets: optional(words, 'The MCP servers that guests may use, or `all`. Without it, they have no tools.'),
  stream_replies: preset(flag, true, 'Whether a reply is shown as it is written, by editing one message.'),
  forward_approvals: preset(
    flag,
    true,
    'Whether requests that wait in other processes and jobs go to the home channel.',
  ),
});

const toolsets = optional(words, 'Its toolsets and MCP servers. Without it, or with `all`, every one.');

export const platformToolsets = section({
  cli: optional(words, 'The built-in toolsets of `postern chat`. `hermes-cli` stands for the default set.'),
  telegram: toolsets,
  discord: toolsets,
  slack: toolsets,
});

export const strangers = choice(['pair', 'ignore']);
