// The keys of `approvals`, `command_allowlist` and `security`.
import type { AllowlistEntry } from '../../types/findings.js';
import type { ApprovalSettings, SecuritySettings } from '../settings.js';
import {
  choice,
  either,
  flag,
  type Kind,
  listOf,
  mapped,
  optional,
  preset,
  seconds,
  secondsOrZero,
  section,
  text,
  words,
} from './key.js';

const UNKNOWN = 'is not a setting: postern does not enforce it';

const unattended = choice(['deny', 'approve', 'wait'], { allow: 'approve', no: 'deny', false: 'deny' });

const approvalKeys = {
  mode: preset(
    choice(['manual', 'smart', 'off'], { false: 'off', no: 'off', true: 'manual', yes: 'manual', on: 'manual' }),
    'manual',
    '`smart` lets a second model pass low-risk commands. `off` never asks.',
  ),
  timeout: preset(secondsOrZero, 300, 'No answer in this time means no. A prompt at a terminal does not expire.'),
  single_query_mode: preset(unattended, 'deny', 'The answer in a one-shot run with nobody present.'),
  cron_mode: preset(unattended, 'deny', 'The answer in a scheduled job.'),
  deny: preset(words, [], 'Commands that never run (globs, in any letter case).'),
  ask: preset(words, [], 'Commands that need a yes every time.'),
  skip_when_confined: preset(flag, false, 'Never ask about what stays inside a confined `terminal.backend`.'),
  smart_model: optional(text, 'The second model of `smart` mode.'),
  smart_policy: optional(text, 'Your own guidance for that model.'),
};

export const approvals = mapped(
  section(approvalKeys, {
    quiet: ['unattended_mode', 'denial_breaker_threshold', 'mcp_reload_confirm', 'destructive_slash_confirm'],
    otherwise: UNKNOWN,
  }),
  (values): ApprovalSettings => ({
    mode: values.mode,
    timeoutMs: values.timeout,
    singleQueryMode: values.single_query_mode,
    cronMode: values.cron_mode,
    deny: values.deny,
    ask: values.ask,
    skipWhenConfined: values.skip_when_confined,
    smartModel: values.smart_model,
    smartPolicy: values.smart_policy,
  }),
);

const grantKeys = {
  command: optional(text, 'One exact command line, which needs `project` too.'),
  project: optional(text, 'The project in which it may run.'),
  cwd: optional(text, "The folder in which it may run, where that is not the project's root."),
  rule: optional(text, 'Instead of a command: the id of a rule that no longer asks.'),
};

const grant = mapped(section(grantKeys, { otherwise: UNKNOWN }), ({ command, project, cwd, rule }) => {
  // A rule with a project beside it reads as narrower than it would be.
  if (rule) return command || project || cwd ? undefined : { rule };
  return command && project ? { command, project, ...(cwd && { cwd }) } : undefined;
});

export const allowlist: Kind<AllowlistEntry[]> = listOf(
  either(text, grant, 'text, {command, project} or {rule}'),
  'a list of text, {command, project} or {rule}',
);

const blocklistKeys = {
  enabled: optional(flag, 'The list is in force only if this is true.'),
  domains: preset(words, [], 'Domains, each with its subdomains, or globs.'),
  shared_files: preset(words, [], "Files with one of these a line, relative to postern's home."),
};

const blocklistSection = section(blocklistKeys, { otherwise: UNKNOWN });
const blocklist = mapped(blocklistSection, (values, path, report) => {
  if (values.enabled === undefined && values.domains.length + values.shared_files.length > 0)
    report.warn(path, 'blocks nothing until it has enabled: true');
  return values;
});

const securityKeys = {
  redact_secrets: preset(flag, true, 'Mask text that has the shape of a secret.'),
  protected_instruction_files: preset(flag, true, 'Ask before a write to AGENTS.md and its like.'),
  description_scan: preset(choice(['withhold', 'warn']), 'withhold', 'What a strong sign of injection does to a tool.'),
  osv_url: optional(text, 'Where packages are checked for malware, instead of OSV.'),
  allow_private_urls: preset(flag, false, 'Let the web, browser and image tools reach local and private addresses.'),
  private_allowlist: preset(words, [], 'The only such addresses that they may reach: names, `host:port` or ranges.'),
  website_blocklist: preset(blocklist, {}, 'Sites that they may not reach.'),
  tirith_enabled: preset(flag, true, 'Also have Tirith judge commands, where it is installed.'),
  tirith_path: preset(text, 'tirith', "Tirith's program."),
  tirith_timeout: preset(seconds, 5, 'Limit for one check.'),
  tirith_fail_open: preset(flag, true, 'Whether a command may run when Tirith fails.'),
};

export const security = mapped(
  section(securityKeys, {
    quiet: ['acked_advisories', 'allow_lazy_installs'],
    otherwise: UNKNOWN,
  }),
  (values): SecuritySettings => ({
    redactSecrets: values.redact_secrets,
    protectedInstructionFiles: values.protected_instruction_files,
    descriptionScan: values.description_scan,
    osvUrl: values.osv_url,
    addresses: {
      allowPrivate: values.allow_private_urls,
      privateAllowlist: values.private_allowlist,
      blockedDomains: values.website_blocklist.enabled ? values.website_blocklist.domains : [],
      blocklistFiles: values.website_blocklist.enabled ? values.website_blocklist.shared_files : [],
    },
    tirith: {
      enabled: values.tirith_enabled,
      path: values.tirith_path,
      timeoutMs: values.tirith_timeout,
      failOpen: values.tirith_fail_open,
    },
  }),
);
