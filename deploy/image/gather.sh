#!/usr/bin/env bash
# Collects what the image adds to its base: the binary, the libraries that it loads, their licences, and the
# CA certificates that mqtts:// trusts. Debian's OpenCV packages would be twice as large.
# Usage: gather.sh BINARY DIRECTORY
set -euo pipefail
binary=$1
root=$2

install -D --strip "$binary" "$root/usr/bin/crossview"
install -D --mode 644 --target-directory "$root/etc/ssl/certs" /etc/ssl/certs/ca-certificates.crt
# The base has the C library, which must stay with its loader.
mapfile -t libraries < <(ldd "$binary" | awk '$2 == "=>" { print $3 }' | grep -vFf <(dpkg --listfiles libc6 | grep -o '/[^/]*\.so\..*'))
install -D --mode 644 --target-directory "$root/usr/lib" "${libraries[@]}"

# dpkg knows each file by one of its two paths, with /usr or without, and reports an error for the other.
mapfile -t files < <(realpath "${libraries[@]}")
mapfile -t packages < <(dpkg-query --search "${files[@]}" "${files[@]#/usr}" 2>/dev/null | cut -d: -f1 | sort -u)
mkdir -p "$root/usr/share/doc/crossview"
for package in ca-certificates "${packages[@]}"; do
  cp "/usr/share/doc/$package/copyright" "$root/usr/share/doc/crossview/$package.copyright"
done
