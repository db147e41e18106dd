#!/usr/bin/env bash
# Packs a built binary as a .deb for this machine's Debian release and architecture. Usage: build.sh BINARY DIRECTORY
set -euo pipefail
umask 022
script_directory=$(realpath "$(dirname "$0")")
binary=$(realpath "$1")
mkdir -p "$2"
output_directory=$(realpath "$2")

work_directory=$(mktemp --directory)
trap 'rm -rf "$work_directory"' EXIT
cd "$work_directory"
root=debian/crossview

install -D --strip "$binary" $root/usr/bin/crossview
install -D --mode 644 --target-directory $root/lib/systemd/system "$script_directory"/*.service
for section in "$script_directory"/../../docs/*/; do
  install -D --mode 644 --target-directory "$root/usr/share/doc/crossview/$(basename "$section")" "$section"*.md
done
gzip -9n <"$script_directory"/../../CHANGELOG.md >$root/usr/share/doc/crossview/changelog.gz
install --mode 644 "$script_directory"/../../LICENSE $root/usr/share/doc/crossview/copyright
install -D --target-directory $root/usr/share/crossview "$script_directory"/../{onnx-runtime,setup}.sh
install -D --target-directory $root/DEBIAN "$script_directory"/{postinst,prerm,postrm}
install --directory $root/etc/crossview
install --directory --mode 700 $root/etc/crossview/keys

install_completions() {
  "$binary" completions "$1" | install -D --mode 644 /dev/stdin "$root/usr/share/$2"
}
install_completions bash bash-completion/completions/crossview
install_completions zsh zsh/vendor-completions/_crossview
install_completions fish fish/vendor_completions.d/crossview.fish
"$binary" manual $root/usr/share/man/man1
gzip -9n $root/usr/share/man/man1/*

version=$("$binary" --version | cut -d' ' -f2)
touch debian/control
depends=$(dpkg-shlibdeps -O $root/usr/bin/crossview --warnings=0)
cat >$root/DEBIAN/control <<END
Package: crossview
Version: $version
Architecture: $(dpkg --print-architecture)
Maintainer: The Crossview authors <${DEBEMAIL:-crossview@localhost}>
Installed-Size: $(du --summarize --apparent-size $root | cut -f1)
Depends: ca-certificates, ${depends#shlibs:Depends=}
Section: video
Priority: optional
Description: people tracker for overlapping cameras
 One track and one id per person, in metres on the floor. Each camera runs its
 own daemon, and no image leaves it.
END
dpkg-deb --root-owner-group --build $root "$output_directory"
