#!/bin/sh
# Usage, from the top of the checkout: deploy/dist.sh OUT VERSION OS/ARCH...
# Writes an archive for each target, a Debian package for each Linux one, and SHA256SUMS.
set -eu
out=$1 version=$2
shift 2
umask 022
stamp=$(go list -m)/internal/base/version
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir -p "$out" "$stage/out" "$stage/completions"

build() {
	CGO_ENABLED=0 GOOS=${1%/*} GOARCH=${1#*/} \
		go build -ldflags "-s -w -X $stamp.release=$version -X $stamp.commit=${COMMIT:-}" -o "$stage/bin/$1/heddle" ./cmd/heddle
}

put() {
	mkdir -p "$(dirname "$2")"
	cp -R "$1" "$2"
}

debian_package() {
	files=$1 root=$stage/debian-$2
	mkdir -p "$root/DEBIAN" "$root/etc/heddle" "$root/var/lib/heddle" "$root/usr/lib/systemd/system"
	put "$files/heddle" "$root/usr/bin/heddle"
	put "$files/docs" "$root/usr/share/doc/heddle"
	put "$files/CHANGELOG.md" "$root/usr/share/doc/heddle/CHANGELOG.md"
	put "$files/completions/bash" "$root/usr/share/bash-completion/completions/heddle"
	put "$files/completions/zsh" "$root/usr/share/zsh/vendor-completions/_heddle"
	put "$files/completions/fish" "$root/usr/share/fish/vendor_completions.d/heddle.fish"
	put "$files/systemd/heddle.sysusers" "$root/usr/lib/sysusers.d/heddle.conf"
	cp "$files"/systemd/*.service "$root/usr/lib/systemd/system/"
	install -m 755 deploy/debian/* "$root/DEBIAN/"
	cat >"$root/DEBIAN/control" <<-CONTROL
		Package: heddle
		Version: $version
		Architecture: $2
		Maintainer: The Heddle project
		Depends: systemd
		Description: Cluster scheduler and MapReduce engine
	CONTROL
	dpkg-deb --root-owner-group -Zgzip -z1 --build "$root" "$stage/out/heddle_${version}_$2.deb"
}

native=$(go env GOHOSTOS)/$(go env GOHOSTARCH)
build "$native"
for shell in bash zsh fish; do
	"$stage/bin/$native/heddle" completion $shell >"$stage/completions/$shell"
done

for target; do
	name=heddle_${version}_${target%/*}_${target#*/}
	[ "$target" = "$native" ] || build "$target"
	mkdir "$stage/$name"
	cp -R "$stage/bin/$target/heddle" "$stage/completions" README.md CHANGELOG.md docs deploy/systemd deploy/grafana deploy/prometheus "$stage/$name/"
	chmod -R u=rwX,go=rX "$stage/$name"
	tar -C "$stage" --owner=0 --group=0 -czf "$stage/out/$name.tar.gz" "$name"
	if [ "${target%/*}" = linux ]; then debian_package "$stage/$name" "${target#*/}"; fi
done
(cd "$stage/out" && sha256sum heddle_* >SHA256SUMS)
mv "$stage"/out/* "$out/"
