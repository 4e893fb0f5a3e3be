package peers

import (
	"compress/gzip"
	"fmt"
	"io"
	"os"
)

// DictionaryCounts is the SHA-256 of the dictionary's word counts, as lines of
// "word TAB count" in byte order. Hadoop and awk agree on it.
const DictionaryCounts = "3dc0f23159a2d10a4dae6993c39dd69bee3d00afc5a0ae755e0de13335cb41f1"

// Dictionary returns 40 MB of real text: the GNU Collaborative International
// Dictionary of English, as Debian packages it.
func Dictionary() ([]byte, error) {
	file, err := os.Open("/usr/share/dictd/gcide.dict.dz")
	if err != nil {
		return nil, fmt.Errorf("this test needs Debian's dict-gcide, which .ci/install installs: %w", err)
	}
	defer file.Close()
	text, err := gzip.NewReader(file)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", file.Name(), err)
	}
	return io.ReadAll(text)
}
