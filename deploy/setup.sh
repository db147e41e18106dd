#!/usr/bin/env bash
# Installs the Debian or Ubuntu packages that are missing. Usage: setup.sh build|test|lint|onnx|docker|opencv-python
set -euo pipefail

case ${1:-build} in
  build) packages=(build-essential ca-certificates clang libavutil-dev libclang-dev libopencv-dev pkg-config) ;;
  test) packages=(chromium chromium-driver curl iproute2 mosquitto mosquitto-clients python3 ffmpeg
    faketime gir1.2-gst-rtsp-server-1.0 gstreamer1.0-plugins-base gstreamer1.0-plugins-good python3-gi python3-yaml) ;;
  lint) packages=(flake8 mypy python3-numpy eslint node-typescript shellcheck) ;;
  onnx) packages=(python3-pip) ;;
  docker) packages=(debootstrap) ;;
  opencv-python) packages=(python3-opencv) ;;
  *) echo "usage: $0 build|test|lint|onnx|docker|opencv-python" >&2 && exit 2 ;;
esac

if ! command -v apt-get >/dev/null; then
  echo "apt-get was not found. Install your system's equivalents of: ${packages[*]}" >&2
  exit 0
fi

missing=()
for package in "${packages[@]}"; do
  [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
done
((${#missing[@]})) || exit 0

echo "Installing ${missing[*]}" >&2
as_root=()
((EUID == 0)) || as_root=(sudo)
"${as_root[@]}" apt-get update
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends "${missing[@]}"
