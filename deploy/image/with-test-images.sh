#!/usr/bin/env bash
# Runs a command with IMAGE set to an image of a built binary. No registry is needed: the base is made with
# debootstrap, once, unless BASE_IMAGE names one. Usage: with-test-images.sh [--or-skip] BINARY COMMAND...
set -euo pipefail
deploy=$(dirname "$0")/..

may_skip=false
[[ $1 == --or-skip ]] && may_skip=true && shift
binary=$1
shift

if ! docker info >/dev/null 2>&1; then
  printf '\n!!!!!!!!!! %s !!!!!!!!!!\n\n' "NO DOCKER ENGINE IS REACHABLE: THE COMPOSE TEST WAS NOT RUN" >&2
  $may_skip
  exit
fi

as_root=()
((EUID == 0)) || as_root=(sudo)
work_directory=$(mktemp --directory)
export IMAGE=crossview-test-$$
trap 'rm -rf --one-file-system "$work_directory"; docker image rm "$IMAGE" >/dev/null 2>&1 || true' EXIT

if [[ -z ${BASE_IMAGE:-} ]]; then
  # The binary needs the C library of the release that built it.
  release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
  BASE_IMAGE=crossview-test-base:$release
  if ! docker image inspect "$BASE_IMAGE" >/dev/null 2>&1; then
    "$deploy/setup.sh" docker
    echo "Making $BASE_IMAGE with debootstrap" >&2
    "${as_root[@]}" debootstrap --variant=minbase "$release" "$work_directory/base" >/dev/null
    "${as_root[@]}" tar --directory "$work_directory/base" --create --exclude '*.deb' . | docker import - "$BASE_IMAGE" >/dev/null
    "${as_root[@]}" rm -rf --one-file-system "$work_directory/base"
  fi
fi
export BASE_IMAGE FAULT_IMAGE=${FAULT_IMAGE:-crossview-test-faults}

"$deploy/fault.sh" tools &
"$deploy/image/gather.sh" "$binary" "$work_directory/image"
docker build --quiet --file "$deploy/Dockerfile" --target prebuilt --build-arg BASE_IMAGE --tag "$IMAGE" "$work_directory/image"
wait $!
"$@"
