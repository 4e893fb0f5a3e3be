#!/bin/sh
# Usage, from the top of the checkout: deploy/dist.sh OUT VERSION OS/ARCH...
# Writes an archive for each target, a Debian package for each Linux one, and SHA256SUMS.
set -eu
out=$1 version=$2
shift 2
umask 022
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir -p "$out" "$stage/out"

debian_package() {
	binary=$1 root=$stage/debian-$2
	mkdir -p "$root/DEBIAN" "$root/etc/heddle" "$root/usr/bin" "$root/usr/lib/systemd/system" "$root/usr/lib/sysusers.d"
	cp "$binary" "$root/usr/bin/"
	cp deploy/systemd/*.service "$root/usr/lib/systemd/system/"
	cp deploy/systemd/heddle.sysusers "$root/usr/lib/sysusers.d/heddle.conf"
	install -m 755 deploy/debian/postinst "$root/DEBIAN/"
	cat >"$root/DEBIAN/control" <<-CONTROL
		Package: heddle
		Version: $version
		Architecture: $2
		Maintainer: The Heddle project
		Depends: systemd
		Description: Cluster scheduler and MapReduce engine
	CONTROL
	dpkg-deb --root-owner-group -Zgzip --build "$root" "$stage/out/heddle_${version}_$2.deb"
}

for target; do
	os=${target%/*} arch=${target#*/}
	name=heddle_${version}_${os}_$arch
	mkdir "$stage/$name"
	CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build -ldflags "-X $(go list -m)/internal/version.release=$version" -o "$stage/$name/heddle" ./cmd/heddle
	cp -R README.md docs deploy/systemd "$stage/$name/"
	tar -C "$stage" -czf "$stage/out/$name.tar.gz" "$name"
	if [ "$os" = linux ]; then debian_package "$stage/$name/heddle" "$arch"; fi
done
(cd "$stage/out" && sha256sum heddle_* >SHA256SUMS)
mv "$stage"/out/* "$out/"
