#!/usr/bin/env bash
# Applies a fault to the running compose site in this script's folder, holds it until Ctrl-C, and mends it.
set -euo pipefail
cd "$(dirname "$0")"
image=${FAULT_IMAGE:-crossview-faults}

usage() {
  cat >&2 <<'END'
usage: fault.sh FAULT [SERVICE...]      With no service, every camera.

  loss[=PERCENT]       drop some of the packets that come to each service (20)
  delay[=MS+JITTER]    delay them by MS, give or take JITTER (150+50)
  partition            cut these services off from all the others
  deafen               the same, for packets that come in only
  kill                 kill -9, and start again at the end
  pause                freeze, and thaw at the end
  restart              restart one after another, each once the last answers
  tools                no fault: only build the image that network faults need, which the first one would do
END
  exit 2
}

compose() {
  if docker compose version >/dev/null 2>&1; then docker compose "$@"; else docker-compose "$@"; fi
}

# Prints the containers' addresses, separated by commas.
addresses() {
  docker inspect --format '{{range .NetworkSettings.Networks}}{{println .IPAddress}}{{end}}' "$@" | grep . | paste -sd,
}

build_tools() {
  docker image inspect "$image" >/dev/null 2>&1 || docker build --quiet --tag "$image" - >/dev/null <<END
FROM ${BASE_IMAGE:-debian:bookworm-slim}
RUN apt-get update && apt-get install --yes --no-install-recommends iproute2 nftables vde-switch vde-wirefilter
END
}

# Network faults are made in a second container that shares the service's network. So the service needs no privilege,
# and the host's rules are not touched. Runs drop, sever or delay there.
beside_each() {
  local target sidecar
  build_tools
  mend=(docker rm --force)
  for target in "${targets[@]}"; do
    afflicted+=("$(docker run --detach --network "container:$target" --cap-add NET_ADMIN --device /dev/net/tun \
      --label crossview.fault "$image" bash -euc "$(declare -f hold_rules drop sever delay)"'; "$@"' fault "$@")")
  done
  for sidecar in "${afflicted[@]}"; do
    until [[ $(docker logs "$sidecar" 2>/dev/null) == *"flags owner"* ]]; do
      [[ $(docker inspect --format '{{.State.Running}}' "$sidecar") == true ]] || { docker logs "$sidecar" >&2 && exit 1; }
      sleep 0.1
    done
  done
}

# The kernel removes an owned table when its owner ends, however it ends.
hold_rules() {
  local table="$1 fault$SRANDOM"
  echo "table $table { flags owner; $2 }" >/rules
  nft --check --file /rules
  { cat /rules && echo "list table $table" && sleep infinity; } | stdbuf -oL nft --interactive
}

drop() {
  hold_rules inet "chain in { type filter hook input priority 0; ip saddr { $1 } numgen random mod 100 <= $(($2 - 1)) drop; };"
}

sever() {
  hold_rules inet "chain in { type filter hook input priority 0; ip saddr { $1 } drop; }; \
    chain out { type filter hook output priority 0; ip daddr { $1 } drop; };"
}

# Not every kernel has netem, so packets take a detour through wirefilter, in at one tap and out at another.
delay() {
  local device rules=
  vde_switch --daemon --hub --tap detour --sock /tmp/hub
  sleep infinity | wirefilter --vde-plug /tmp/hub:tap://arrival --delay "$2" >/dev/null &
  until ip link set arrival up 2>/dev/null; do kill -0 $! && sleep 0.05; done
  ip link set detour up
  for device in $(ip -brief link show type veth | cut -d@ -f1); do
    rules+="chain $device { type filter hook ingress device $device priority 0; ip saddr { $1 } fwd to detour; }; "
  done
  hold_rules netdev "$rules chain back { type filter hook ingress device arrival priority 0; meta pkttype set host; };"
}

restart_each() {
  local target
  for target in "${targets[@]}"; do
    docker restart "$target" >/dev/null
    until docker exec "$target" crossview health --keys=/etc/crossview/key.pem >/dev/null 2>&1; do
      ((SECONDS < 600)) || { echo "$target did not come back" >&2 && exit 1; }
      sleep 0.5
    done
  done
}

(($#)) || usage
fault=$1
shift
[[ $fault != tools ]] || { build_tools; exit; }
mapfile -t everyone < <(compose ps --quiet | xargs -r docker inspect --format '{{if .State.Running}}{{.Id}}{{end}}' | grep .)
((${#everyone[@]})) || { echo "No site is running. Start it with: docker compose up" >&2 && exit 1; }
services=("$@")
((${#services[@]})) || mapfile -t services < <(compose config --services | grep '^camera-' | sort)
listed=$(compose ps --quiet "${services[@]}")
[[ $listed ]] || { echo "Not running: ${services[*]}" >&2 && exit 1; }
mapfile -t targets <<<"$listed"
mapfile -t others < <(printf '%s\n' "${everyone[@]}" | grep -vxF "$listed")

afflicted=()
trap '((${#afflicted[@]} == 0)) || "${mend[@]}" "${afflicted[@]}" >/dev/null' EXIT
trap 'exit 0' INT TERM HUP

[[ $fault == loss ]] && fault=loss=20
[[ $fault == delay ]] && fault=delay=150+50
if [[ $fault =~ ^loss=([1-9][0-9]?)$ ]]; then
  beside_each drop "$(addresses "${everyone[@]}")" "${BASH_REMATCH[1]}"
elif [[ $fault =~ ^delay=([0-9]+(\+[0-9]+)?)$ ]]; then
  beside_each delay "$(addresses "${everyone[@]}")" "${BASH_REMATCH[1]}"
else
  case $fault in
    partition) beside_each sever "$(addresses "${others[@]}")" ;;
    deafen) beside_each drop "$(addresses "${others[@]}")" 100 ;;
    kill) mend=(docker start) afflicted=("${targets[@]}") && docker kill "${targets[@]}" >/dev/null ;;
    pause) mend=(docker unpause) afflicted=("${targets[@]}") && docker pause "${targets[@]}" >/dev/null ;;
    restart) restart_each && exit ;;
    *) usage ;;
  esac
fi

echo "Applied $fault to ${services[*]}. Ctrl-C mends it."
while sleep 0.2; do :; done
