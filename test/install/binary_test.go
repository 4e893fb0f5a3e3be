//go:build integration && linux

package install

import (
	"debug/elf"
	"path/filepath"
	"slices"
	"testing"
)

func TestTheInstalledBinaryRunsAJob(t *testing.T) {
	s := newSite(t, "laptop")
	runJob := func(t *testing.T) {
		s := site{t, s.ssh.For(t)}
		counts := s.run("ada@laptop", `cd "$(mktemp -d)"; echo warp weft warp >in; heddle mr wordcount in out --reducers=1; cat out/part-*`)
		if counts != "warp\t2\nweft\t1\n" {
			t.Errorf("the counts are %q", counts)
		}
	}

	s.upload(released(t, archiveName+".tar.gz"), "laptop")
	s.run("laptop", "tar -xf *.tar.gz; install "+archiveName+"/heddle /usr/local/bin")
	t.Run("from the archive", runJob)
	wantText(t, s.run("ada@laptop", "heddle version"), "heddle "+release+" (protocol ")
	binary, err := elf.Open(s.path("laptop", "/usr/local/bin/heddle"))
	check(t, err)
	if slices.ContainsFunc(binary.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		t.Error("the archive's binary is not static")
	}
	check(t, binary.Close())

	// The repository has what a commit of the checkout would. Its clone is mounted in
	// the checkout's place, for the build alone, so that Go's cache still serves.
	s.run("laptop", "rm /usr/local/bin/heddle")
	dir := t.TempDir()
	check(t, shell(t, `
		git init --quiet --bare "$1"
		git --git-dir="$1" --work-tree=. add --all
		git --git-dir="$1" --work-tree=. -c user.name=test -c user.email=test@example.org commit --quiet --message=test
		git clone --quiet "file://$1" "$2"
		GOBIN=$3 unshare --mount sh -ec 'mount --bind "$1" "$2"; cd "$2"; go install ./cmd/heddle' sh "$2" "$PWD"`,
		filepath.Join(dir, "heddle.git"), filepath.Join(dir, "clone"), s.path("laptop", "/usr/local/bin")))
	t.Run("from a git URL", runJob)
}
