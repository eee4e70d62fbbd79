// What others will see or run afterwards: pushes, packages, writes to a forge, and deployments.
import { posix } from 'node:path';
import { hasAnyForm, hasForm, readOptions } from '../arguments.js';
import { among } from '../run.js';
import { tasksOf } from '../shell/tasks.js';
import type { Rule, Subject } from './rule.js';
import { ENGINES, PLATFORMS } from './services.js';

const FORGE_WRITES = `create|new|edit|update|merge|accept|close|reopen|comment|note|review|approve|revoke|ready|revert|\
lock|unlock|pin|unpin|transfer|develop|update-branch|rebase|upload|fork|rename|sync|unarchive|mirror|set|add|remove|run|\
rerun|retry|trigger|cancel|enable|disable|publish|copy|link|unlink|item-add|item-create|item-edit|item-delete|item-archive`;
const FORGE_SUBJECTS = `pr|mr|issue|release|repo|gist|workflow|run|ci|pipeline|secret|variable|label|project|snippet|\
schedule|ssh-key|gpg-key|deploy-key`;

function writesThroughApi(subject: Subject): boolean {
  if (!hasForm(subject, 'gh|glab api')) return false;
  const fields = '-f -F --field --raw-field --input';
  const options = readOptions(subject.args, `-X --method -H --header -q --jq -t --template ${fields}`);
  if (options.operands.includes('graphql')) {
    const query = options.values(fields).find((field) => field.startsWith('query='));
    return query === undefined || !/^query=\s*(?:query\b|\{)/.test(query) || /\bmutation\b/.test(query);
  }
  // With fields and no method, the request is a POST.
  const method = options.values('-X --method').at(-1) ?? (options.values(fields).length > 0 ? 'POST' : 'GET');
  return !among(method.toUpperCase(), 'GET HEAD');
}

const CHANGES = `deploy redeploy publish release promote rollback up push apply create update upgrade replace patch set \
unset add put upload upload-batch import restore scale resize restart start stop launch submit sync swap enable disable \
attach detach provision execute bulk write config-zip`;
const READS = 'list ls show get describe status history view info logs log tail inspect diff validate what-if help';
/** After one of these, the rest of the words are about this machine. */
const LOCAL = `dev local serve build init login logout auth link pull download completion docs emulators components \
extension plugins telemetry settings context kubeconfig configure bicep`;
const LOCAL_FORMS = [
  'gcloud|az|azd|oci|scw|pscale|ibmcloud config|account',
  'azd env',
  'supabase start|stop|migration|seed !--linked|--db-url',
  'amplify add|update|import|remove',
  'heroku|fly|flyctl|doctl|railway|netlify|turso|amplify|databricks|az update|upgrade|version',
  'railway run|shell',
  'flux create --export',
  'wrangler|supabase --local',
  'wrangler d1 !--remote',
  'az --what-if',
];

/** The hosting services' tools share their verbs, and the first verb decides: `gcloud run services describe deploy`. */
function changesPlatform(subject: Subject): boolean {
  const { program, args } = subject;
  if (!PLATFORMS.split('|').includes(program) || hasAnyForm(subject, LOCAL_FORMS)) return false;
  const words = args.flatMap((arg, at) => {
    // `gcloud deploy` is a product, whose own verbs follow.
    if (arg.startsWith('-') || (program === 'gcloud' && at === 0 && arg === 'deploy')) return [];
    const mayBeValue = /^-[^=]*$/.test(args[at - 1] ?? '');
    return arg.split(':').filter((word) => !mayBeValue || among(word, CHANGES));
  });
  const isChange = (word: string): boolean => among(word, CHANGES) || /^(?:add|set|update|create|remove)-/.test(word);
  const at = words.findIndex((word) => isChange(word) || among(word, `${READS} ${LOCAL}`));
  return isChange(words[at] ?? '') && !among(words[at + 1] ?? '', 'list ls show help');
}

const VERCEL_COMMANDS = `bisect blob build cache certs curl dev dns domain domains env git help init inspect install \
integration link list login logout logs ls open project projects pull remove rm secrets switch target teams telemetry whoami`;

/** With no command, or with a folder, Vercel's tool deploys. */
function isBareVercel({ program, args }: Subject): boolean {
  if (!among(program, 'vercel vc')) return false;
  const options = readOptions(args, '-t -S -A -Q -e -b -m --token --scope --cwd --local-config --env --target');
  const [command = ''] = options.operands;
  if (command === 'alias') return options.operands.length > 2 && !among(options.operands[1] ?? '', 'ls list');
  return !options.has('-v --version') && !among(command, VERCEL_COMMANDS);
}

const AWS_VALUED = `--profile --region --output --query --endpoint-url --color --ca-bundle --cli-read-timeout \
--cli-connect-timeout --exclude --include --acl --cache-control --content-type --storage-class`;
const AWS_READS =
  /^(?:describe|list|get|batch-get|head|lookup|search|query|scan|select|filter|validate|estimate|simulate|test|check|generate|download|assume|decode|wait|help|ls|presign|tail|login|logout|update-kubeconfig|start-query|start-live-tail)(?:-|$)/;

/** AWS has thousands of operations, and few words for those that only read. */
function changesAws({ program, args }: Subject): boolean {
  if (program !== 'aws') return false;
  const options = readOptions(args, AWS_VALUED);
  const [service = '', operation, ...rest] = options.operands;
  if (operation === undefined || among(service, 'configure history') || args.includes('--dryrun')) return false;
  if (service === 's3' && among(operation, 'cp sync')) return rest.slice(1).some((path) => path.startsWith('s3://'));
  return !AWS_READS.test(operation) && rest.at(-1) !== 'help';
}

/** The words of `deploy:prod`, `docker-push` or `publishToSonatype`. */
function wordsIn(name: string): string[] {
  return name
    .replace(/([a-z])([A-Z])/g, '$1 $2')
    .toLowerCase()
    .split(/[^a-z\d]+/)
    .filter(Boolean);
}

function namesRelease(name: string): boolean {
  const words = wordsIn(name);
  const has = (list: string): boolean => words.some((word) => among(word, list));
  if (among(words[0] ?? '', 'test tests lint verify clean pre prepare generate gen')) return false;
  if (has('dry dryrun check validate plan diff status logs help local spec')) return false;
  if (has('deploy redeploy publish')) return true;
  if (has('push upload')) return name === 'push' || has('docker image images git tag tags pypi helm chart prod');
  // In many builds, "release" only names the optimised one.
  return among(words[0] ?? '', 'release ship') && !has('build notes changelog prepare');
}

/** Gradle and Maven have many tasks with "release" in their names that only build. */
function isJvmRelease({ program, args }: Subject): boolean {
  const tasks = args.filter((arg, at) => !arg.startsWith('-') && !among(args[at - 1] ?? '', '-x -pl -P -p -f --tests'));
  if (among(program, 'mvn mvnw mvnd'))
    return (
      !args.includes('-DdryRun=true') &&
      tasks.some((task) => /(?:^|[:-])(?:deploy|deploy-file|publish|push)$|^release:p|^jib:build$/.test(task))
    );
  return (
    among(program, 'gradle gradlew sbt') &&
    !args.includes('-m') &&
    tasks.some((task) =>
      /(?:^|[:+])(?:(?:publish|upload|deploy|closeAndRelease|artifactoryPublish)(?!\w*(?:Local|M2))\w*|release|ci-release|jib)$/.test(
        task,
      ),
    )
  );
}

const SCRIPT_RUNNERS = /^(?:(?:ba|z|da)?sh|node|tsx|ts-node|bun|zx|python[\d.]*|ruby|perl|pwsh|powershell)$/;

function runsReleaseScript(subject: Subject): boolean {
  const { name, program, args, code } = subject;
  if (tasksOf(subject).some(namesRelease)) return true;
  // Where the text of the script is known, that is judged instead.
  if (code !== undefined || (program.endsWith('sh') && args[0] === '-n')) return false;
  const script = SCRIPT_RUNNERS.test(program) ? args.find((arg) => !arg.startsWith('-')) : name;
  return (
    script !== undefined && /[/.]/.test(script) && !script.includes('.test.') && namesRelease(posix.parse(script).name)
  );
}

const RULES: readonly Rule[] = [
  {
    id: 'git-push',
    reason: 'sends commits to a remote',
    forms: [
      'git|hub push|send-pack !-n',
      'git subtree|lfs push',
      'git svn|p4 dcommit|submit !-n',
      'git send-email',
      'git flow * publish',
      'jj git push',
      'hg|sl|dolt|dvc push',
      'svn commit|ci|import',
      'gt submit|ss',
    ],
    matches: ['git push', 'git -C app push -u origin main', 'git push --tags', 'git subtree push -P dist origin pages'],
    passes: ['git push --dry-run', 'git push -n origin', 'git stash push', 'git commit -m push', 'git push -h'],
  },
  {
    id: 'publish',
    reason: 'publishes a package, an image or a release',
    when: (subject) =>
      (isJvmRelease(subject) ||
        hasAnyForm(subject, [
          'npm|pnpm|yarn|bun|deno|jsr|lerna|changeset|changesets|rush|vsce|ovsx|pkg-pr-new|expo publish',
          'yarn ... npm publish',
          'pnpm recursive publish',
          'npm|pnpm dist-tag|dist-tags|owner|access add|rm|set|grant|revoke',
          'semantic-release !-d|--noop|--print',
          'np|release-it|gh-pages|ghp-import|clean-publish !--preview',
          'nx release',
          'goreleaser !--snapshot',
          'cargo publish !-n',
          'cargo +* publish !-n',
          'cargo workspaces|ws publish',
          'cargo release -x|--execute',
          'uv|poetry|pdm|hatch|flit|rye|maturin|wasm-pack|swift|luarocks publish|upload',
          'twine|anaconda|conan|cabal|stack|hf|huggingface-cli|snapcraft|devpi upload',
          'python|python3 setup.py ... upload',
          'gem|nuget|choco|helm|oras|buf|ollama|cog|vagrant push|cm-push',
          'dotnet nuget push',
          'pod trunk|repo push',
          'dart|flutter pub publish !-n',
          'mix hex.publish',
          'lein deploy',
          'mkdocs gh-deploy',
          'eas submit|update|deploy',
          'fastlane ... release|beta|deploy|deliver|pilot|supply|upload_to_*',
          `${ENGINES}|buildah|docker-compose|podman-compose|crane push`,
          `${ENGINES}|buildah image|manifest|compose|plugin push`,
          `${ENGINES} build|buildx|compose --push`,
          `${ENGINES} buildx imagetools create`,
          'crane copy|cp|tag',
          'skopeo copy|sync * docker://*',
          'ko build|publish !-L|--local',
          'pack build --publish',
        ]) ||
        (hasForm(subject, `${ENGINES} build|buildx`) &&
          subject.args.some((arg) => /push=true|type=registry/.test(arg) && !arg.includes('ref=')))) &&
      !hasAnyForm(subject, ['goreleaser check|build|init|healthcheck', 'nx release plan|version|changelog']),
    matches: [
      'npm publish --access public',
      'pnpm -r publish',
      'yarn npm publish',
      'cargo +stable publish -p a',
      'python3 -m twine upload dist/*',
      'uv publish',
      'gem push a.gem',
      'dotnet nuget push a.nupkg',
      './mvnw -B clean deploy',
      './gradlew :lib:publish',
      'docker push a/b',
      'docker buildx build --push -t a/b .',
    ],
    passes: [
      'npm publish --dry-run',
      'npm pack',
      'npm view publish',
      'cargo build --release',
      'twine check dist/*',
      'dotnet publish -c Release',
      './gradlew publishToMavenLocal assembleRelease',
      'mvn install',
      'docker run --publish 80:80 a',
      'goreleaser check',
    ],
  },
  {
    id: 'forge-write',
    reason: 'merges, releases, posts or changes something on GitHub or GitLab',
    when: (subject) =>
      writesThroughApi(subject) ||
      hasAnyForm(subject, [
        `gh|glab|tea|hub ${FORGE_SUBJECTS} ${FORGE_WRITES} !--web`,
        'gh repo deploy-key|autolink add|create',
        'hub pull-request|create|fork',
      ]),
    matches: [
      'gh pr merge 3',
      'gh -R a/b release create v1',
      'gh issue comment 1 -b hi',
      'gh workflow run ci.yml',
      'gh secret set A',
      'glab mr merge 3',
      'gh api repos/a/b/issues -f title=x',
      'gh api -XPUT repos/a/b/pulls/3/merge',
      "gh api graphql -f query='mutation { a }'",
    ],
    passes: [
      'gh pr view 3',
      'gh pr checkout 3',
      'gh run list',
      'gh release download v1',
      'gh repo clone a/b',
      'gh api repos/a/b',
      'gh api -X GET search/issues -f q=a',
      "gh api graphql -f query='{ viewer { login } }'",
    ],
  },
  {
    id: 'deploy',
    reason: 'deploys, or changes what a cluster, cloud or hosting service runs',
    when: (subject) =>
      isBareVercel(subject) ||
      changesPlatform(subject) ||
      changesAws(subject) ||
      hasAnyForm(subject, [
        'kubectl|oc|k apply|create|replace|patch|edit|set|expose|run|autoscale|scale|label|annotate|taint|cordon|uncordon|new-app|start-build !--local',
        'kubectl|oc|k rollout pause|resume',
        'helm|helmfile install|upgrade|apply|sync',
        'istioctl|skaffold|tilt|kapp|tk|devspace|garden|ko install|apply|deploy|run|up',
        'nomad run',
        'nomad job run|dispatch|promote|revert|scale',
        `${ENGINES} stack|service deploy|create|update|scale|rollback`,
        'terraform|tofu|terragrunt import|taint',
        'terragrunt run-all|run apply',
        'pulumi up|update|import !--preview-only',
        'cdk|cdktf|sst|serverless|sls|sam|chalice|zappa|copilot|eb|kamal|deployctl|deno|dep|mina|hugo|hexo|docusaurus|convex|caprover|shopify|ampx deploy|redeploy|rollback',
        'cdk bootstrap|watch',
        'sam sync|publish',
        'zappa|eb|kamal update|create|setup',
        'copilot|shopify * deploy|push|publish',
        'cap * deploy|deploy:rollback !-n',
        'ansible-playbook !-C|--check|--syntax-check|--list-*',
        'gsutil cp|mv|rsync ... * gs://* !-n',
        'gcloud storage cp|mv|rsync ... * gs://*',
        'surge *',
        'heroku run',
        'az acr build',
        'func azure functionapp publish',
      ]),
    matches: [
      'vercel',
      'npx vercel@latest --prod',
      'vercel ./dist --token abc',
      'npx netlify-cli deploy --prod',
      'fly -a dev deploy',
      'pnpm wrangler pages deploy dist',
      'npx firebase-tools deploy',
      'heroku config:set A=1',
      'kubectl -n web apply -f x',
      'helm upgrade --install a ./chart',
      'pulumi up -y',
      'cdk deploy --all',
      'sam deploy',
      'sls deploy',
      'aws s3 sync dist s3://b',
      'aws --profile p lambda update-function-code --function-name f',
      'gcloud run deploy logs',
      'az webapp up',
    ],
    passes: [
      'vercel dev',
      'vercel env pull',
      'vercel --version',
      'netlify build',
      'fly scale show',
      'wrangler deploy --dry-run',
      'firebase emulators:start',
      'heroku logs -a release',
      'supabase start',
      'kubectl get deploy',
      'kubectl apply -f x --dry-run=client',
      'kubectl rollout status deploy/a',
      'helm template a .',
      'cdk diff',
      'aws s3 cp s3://b/a .',
      'aws sts get-caller-identity',
      'gcloud config set project a',
      'gcloud deploy releases list',
      'az account set -s a',
      'ansible-playbook a.yml --check',
    ],
  },
  {
    id: 'deploy-script',
    reason: 'runs a script or task whose name says that it deploys or publishes',
    when: runsReleaseScript,
    matches: [
      'npm run deploy',
      'npm run deploy --dry-run',
      'pnpm --filter web deploy:prod',
      'yarn workspace web release',
      'make -C site build deploy',
      'make docker-push',
      'just publish',
      './scripts/deploy.sh prod',
      'bash release.sh',
    ],
    passes: [
      'npm run build:release',
      'npm run test:deploy',
      'npm install deploy',
      'pnpm add gh-deploy',
      'make -n deploy',
      'make build MODE=release',
      'cat deploy.sh',
      'bash -n deploy.sh',
      'python test_deploy.py',
    ],
  },
];

export const PUBLISHING: readonly Rule[] = RULES.map((rule) => ({ ...rule, outward: true }));
