import { hasAnyForm, readLeadingOptions, readOptions } from '../arguments.js';
import { among } from '../run.js';
import type { Rule, Subject } from './rule.js';

export const ENGINES = 'docker|podman|nerdctl';
const DELETING =
  'delete|destroy|remove|rm|purge|terminate|teardown|undeploy|delete-batch|*:delete|*:destroy|*:remove|*:reset';
export const PLATFORMS = `az|azd|gcloud|doctl|hcloud|linode-cli|oci|ibmcloud|openstack|scw|civo|vultr-cli|eksctl|kops|heroku|fly|\
flyctl|vercel|vc|netlify|ntl|wrangler|railway|render|firebase|supabase|amplify|neonctl|pscale|turso|databricks|modal|cf|vault|\
consul|argocd|flux|velero|rancher`;

function deletesOverHttp({ program, args }: Subject): boolean {
  if (among(program, 'http https xh')) return args.includes('DELETE');
  if (!among(program, 'curl wget gh glab az')) return false;
  const flags = '-X --request --method';
  return readOptions(args, flags)
    .values(flags)
    .some((method) => method.toUpperCase() === 'DELETE');
}

export const SERVICES: readonly Rule[] = [
  {
    id: 'container-stop',
    reason: 'stops or restarts a container',
    forms: [`${ENGINES} stop|kill|restart`, `${ENGINES} container|pod|machine stop|kill|restart`],
    matches: ['docker stop web', 'docker container kill web'],
    passes: ['docker ps', 'docker run --restart always x', 'docker logs stop'],
  },
  {
    id: 'compose-stop',
    reason: "stops or restarts a project's containers",
    forms: [`${ENGINES} compose stop|kill|restart|down`, 'docker-compose|podman-compose stop|kill|restart|down'],
    matches: ['docker compose -f a.yml down', 'docker-compose restart'],
    passes: ['docker compose up -d', 'docker compose logs'],
  },
  {
    id: 'container-delete',
    reason: 'deletes containers, images, volumes or virtual machines',
    forms: [
      `${ENGINES}|crictl rm|rmi`,
      `${ENGINES} container|image|volume|network|system|builder|buildx|stack|service|secret|config|node|pod|machine|compose rm|remove|prune|reset`,
      `${ENGINES} compose down -v|--volumes|--rmi`,
      `${ENGINES} swarm leave`,
      'docker-compose|podman-compose rm',
      'docker-compose|podman-compose down -v|--volumes|--rmi',
      'vagrant|multipass|lxc|incus|limactl|colima|virsh|vboxmanage|qm|pct destroy|delete|purge|undefine|unregistervm|vol-delete',
      'wsl --unregister',
    ],
    matches: [
      'docker rm -f web',
      'docker system prune -af',
      'docker volume rm data',
      'docker compose down -v',
      'vagrant destroy',
    ],
    passes: ['docker run --rm x', 'docker compose down', 'docker volume ls', 'docker compose run --rm x'],
  },
  {
    id: 'container-reach',
    reason: 'uses another daemon, or gives a container the run of this machine',
    forms: [ENGINES],
    when: (subject) =>
      readLeadingOptions(subject.args, '-H -c --host --context --url').has('-H -c --host --context --url --remote') ||
      subject.assignments.some((word) => /^(?:DOCKER_HOST|DOCKER_CONTEXT|CONTAINER_HOST)=/.test(word)) ||
      hasAnyForm(subject, [`${ENGINES} context use`, `${ENGINES} run|exec|create --privileged`]) ||
      subject.args.some((arg) => /^(?:-v|--volume=)?\/:/.test(arg)),
    matches: [
      'docker -H ssh://prod ps',
      'DOCKER_HOST=tcp://a docker ps',
      'docker run -v /:/host x',
      'docker run --privileged x',
    ],
    passes: ['docker run -v "$PWD":/app x', 'docker run x sh -c date', 'docker context ls'],
  },
  {
    id: 'cluster-delete',
    reason: "deletes, restarts or rescales a cluster's resources",
    outward: true,
    forms: [
      'kubectl|oc|k delete|drain',
      'kubectl|oc rollout restart|undo',
      'kubectl|oc scale --replicas',
      'kubectl|oc replace|apply --force|--prune',
      'helm|helmfile uninstall|delete|del|un|destroy|rollback',
      'kind|minikube|k3d|k3s|microk8s|talosctl|kubeadm ... delete|reset',
      'istioctl|linkerd|flux uninstall',
      'skaffold delete',
      'nomad ... stop|purge',
      'etcdctl del',
    ],
    matches: ['kubectl -n web delete pod a', 'helm uninstall app', 'kind delete cluster', 'kubectl drain node1'],
    passes: [
      'kubectl get pods',
      'kubectl apply -f a.yml',
      'kubectl delete pod a --dry-run=client',
      'kubectl auth can-i delete pods',
    ],
  },
  {
    id: 'infrastructure',
    reason: 'can destroy or replace infrastructure',
    outward: true,
    forms: [
      'terraform|tofu|terragrunt|pulumi|cdk|cdktf|sst|serverless|sls|sam destroy|down|remove|delete|force-unlock',
      'terraform|tofu|terragrunt apply',
      'terraform|tofu|terragrunt|pulumi state|workspace|stack|run-all rm|delete|push|destroy',
      'azd down',
    ],
    matches: ['terraform destroy', 'terraform -chdir=a apply -auto-approve', 'pulumi stack rm dev', 'npx cdk destroy'],
    passes: ['terraform plan -destroy', 'terraform state list', 'pulumi preview'],
  },
  {
    id: 'cloud-delete',
    reason: 'deletes something held by a cloud or hosting service',
    outward: true,
    forms: [
      'aws * delete*|batch-delete-*|terminate-*|deregister-*|purge-*|remove-*|rm|rb|schedule-key-deletion !--dryrun',
      `${PLATFORMS} ... ${DELETING}`,
      'gsutil|s3cmd|s5cmd|mc|bq|azcopy|b2 rm|rb|del|remove|delete-*',
      'hdfs|hadoop -rm|-rmr',
      'gh|glab * delete|delete-asset|archive',
      'gh repo|project * delete',
      'npm|pnpm|yarn unpublish|deprecate',
      'cargo|gem yank',
    ],
    matches: [
      'aws s3 rm s3://b --recursive',
      'aws --profile p ec2 terminate-instances --instance-ids i',
      'gcloud compute instances delete a',
      'az group delete -n a',
      'gh repo delete a/b',
      'heroku apps:destroy a',
      'npm unpublish a',
    ],
    passes: ['aws s3 ls', 'gcloud projects list', 'gh pr create --title delete', 'gh pr merge --delete-branch'],
  },
  {
    id: 'http-delete',
    reason: 'sends a DELETE request',
    outward: true,
    when: deletesOverHttp,
    matches: ['curl -XDELETE https://example.com/a', 'gh api --method DELETE repos/a/b'],
    passes: ['curl -X POST https://example.com/delete'],
  },
];
