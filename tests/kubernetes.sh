#!/usr/bin/env bash
# Applies the output of `crossview deploy kubernetes` to a real API server, which it starts on loopback.
# The cluster has no nodes, so no pod runs. Needs etcd, kube-apiserver and kubectl on the PATH. Usage: kubernetes.sh DIRECTORY
set -euo pipefail
objects=$(realpath "$1")
work_directory=$(mktemp --directory)
trap 'jobs -p | xargs -r kill -9; wait; rm -rf "$work_directory"' EXIT
cd "$work_directory"

find_free_port() {
  python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'
}
etcd_url=http://127.0.0.1:$(find_free_port)
port=$(find_free_port)
token=$(openssl rand -hex 16)
echo "$token,test,test,system:masters" >tokens.csv
openssl genrsa -out accounts.pem 2>/dev/null

etcd --listen-client-urls "$etcd_url" --advertise-client-urls "$etcd_url" \
  --listen-peer-urls "http://127.0.0.1:$(find_free_port)" >etcd.log 2>&1 &
kube-apiserver --etcd-servers "$etcd_url" --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --secure-port "$port" \
  --endpoint-reconciler-type none --cert-dir . --token-auth-file tokens.csv --authorization-mode RBAC \
  --allow-privileged --service-account-issuer test --service-account-key-file accounts.pem \
  --service-account-signing-key-file accounts.pem >server.log 2>&1 &

run_kubectl() {
  kubectl --kubeconfig /dev/null --cache-dir cache --server "https://127.0.0.1:$port" \
    --certificate-authority apiserver.crt --token "$token" "$@"
}
until run_kubectl get --raw /readyz >/dev/null 2>&1; do
  ((SECONDS < 180)) || { tail etcd.log server.log >&2 && exit 1; }
  sleep 1
done

run_kubectl version
run_kubectl apply --server-side --validate=strict --warnings-as-errors --filename "$objects"

# The server validates a pod more strictly than a pod template.
run_kubectl --namespace crossview create serviceaccount default
run_kubectl --namespace crossview get statefulsets --output json | python3 -c '
import json, sys
for stateful_set in json.load(sys.stdin)["items"]:
    spec = stateful_set["spec"]["template"]["spec"]
    spec["volumes"].append({"name": "state", "emptyDir": {}})
    print(json.dumps({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": stateful_set["metadata"]["name"]}, "spec": spec}))
' | run_kubectl --namespace crossview create --dry-run=server --warnings-as-errors --filename -
