#!/usr/bin/env bash
# Installs ONNX Runtime, which neural detectors need, or upgrades an older copy. Debian 12 has no package of it, so
# the library is extracted from Microsoft's wheel. Usage: onnx-runtime.sh [DIRECTORY]
set -euo pipefail

version=1.32.0
directory=${1:-/usr/local/lib}
library=$directory/libonnxruntime.so.1

# The library exports its symbols under the version node VERS_<version>.
installed_version=$(grep --text --only-matching --max-count 1 --extended-regexp 'VERS_1\.[0-9]+\.[0-9]+' "$library" 2>/dev/null | head --lines 1 || true)
printf '%s\n' "VERS_$version" "$installed_version" | sort --version-sort --check=quiet && exit 0

# The SHA-256 of the CPython 3.12 wheel. The library itself does not use Python.
architecture=$(uname --machine)
case $architecture in
  x86_64) sha256=99e1074c4b2197accd5073052a465361be17b89c093b8ffb6e6bd8f986c52df8 ;;
  aarch64) sha256=e36c187006e7a7c8b8d6d57f1a209dd63f52430dca6c282b177718ad6b841054 ;;
  *) echo "ONNX Runtime has no wheel for $architecture. Build it, and set ORT_DYLIB_PATH to its library." >&2 && exit 1 ;;
esac

"$(dirname "$0")/setup.sh" onnx
work_directory=$(mktemp --directory)
trap 'rm -rf "$work_directory"' EXIT
echo "Installing ONNX Runtime $version as $library" >&2
echo "onnxruntime==$version --hash=sha256:$sha256" >"$work_directory/requirements.txt"
python3 -m pip download --quiet --no-deps --only-binary :all: --python-version 3.12 --platform "manylinux_2_28_$architecture" \
  --require-hashes --requirement "$work_directory/requirements.txt" --dest "$work_directory"
python3 -m zipfile --extract "$work_directory"/*.whl "$work_directory"

as_root=()
((EUID == 0)) || (($#)) || as_root=(sudo)
package=$work_directory/onnxruntime
"${as_root[@]}" install -D --mode 644 "$package/LICENSE" "$directory/onnxruntime.LICENSE"
# Renamed into place, so that an interrupted copy is never taken for an installed library.
"${as_root[@]}" install --mode 644 "$package/capi/libonnxruntime.so.$version" "$directory/onnxruntime.partial"
"${as_root[@]}" mv --force "$directory/onnxruntime.partial" "$library"
(($#)) || "${as_root[@]}" ldconfig
