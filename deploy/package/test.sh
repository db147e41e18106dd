#!/usr/bin/env bash
# Tests each installation method: the .deb in a clean container of BASE_IMAGE, and cargo install. Usage: test.sh DIRECTORY
set -euo pipefail
source=$(realpath "$(dirname "$0")/../..")
packages=$(realpath "$1")

# Runs in a directory outside the source tree.
run_main_job() {
  crossview simulate plaza --cameras 2 --seconds 5 --out plaza
  crossview run plaza/site.toml --out run
  test "$(wc -l <run/ground.csv)" -gt 1
  timeout --preserve-status 10 crossview demo --boxes --seconds 5 --http 127.0.0.1:0 | grep "The map is at"
}

test_package() {
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends /packages/crossview_*.deb systemd >/dev/null
  # It reports an unknown key as a warning, with exit status 0.
  warnings=$(systemd-analyze verify --man=no crossview-coordinator.service crossview-node@door.service 2>&1) || true
  [[ -z $warnings ]] || { echo "$warnings" >&2 && exit 1; }
  test -x /usr/share/crossview/onnx-runtime.sh
  run_main_job
}

docker run --rm --volume "$packages:/packages:ro" --workdir /tmp "$BASE_IMAGE" \
  bash -euo pipefail -c "$(declare -f run_main_job test_package); test_package"

work_directory=$(mktemp --directory)
trap 'rm -rf "$work_directory"' EXIT

# Both use the source's own target directory, so that the dependencies are not compiled again.
test_cargo_install() {
  cd "$(mktemp --directory --tmpdir="$work_directory")"
  cargo install --locked --target-dir "$source/target" --root "$PWD" "$@"
  PATH=$PWD/bin:$PATH run_main_job
}
test_cargo_install --path "$source"
test_cargo_install --git "file://$source" crossview
