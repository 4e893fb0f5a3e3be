package peers

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
)

// DictionaryCounts is the SHA-256 of the dictionary's word counts, as lines of
// "word TAB count" in byte order. Hadoop and awk agree on it.
const DictionaryCounts = "3dc0f23159a2d10a4dae6993c39dd69bee3d00afc5a0ae755e0de13335cb41f1"

// InstallDictionary returns the path of 40 MB of real text: the GNU
// Collaborative International Dictionary of English, from Debian's dict-gcide.
func InstallDictionary(ctx context.Context) (string, error) {
	const script = `set -e
apt-get download dict-gcide
dpkg-deb --extract dict-gcide_*.deb package
gzip -dc <package/usr/share/dictd/gcide.dict.dz >gcide.txt
rm -r package dict-gcide_*.deb`
	dir, err := install(ctx, "gcide", func(dir string) error {
		if err := os.MkdirAll(dir, 0o777); err != nil {
			return err
		}
		fetch := exec.CommandContext(ctx, "sh", "-c", script)
		fetch.Dir = dir
		return run(fetch)
	})
	return filepath.Join(dir, "gcide.txt"), err
}
