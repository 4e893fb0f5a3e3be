package dropin

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// streamingJar is where Hadoop keeps its own, and where mrjob and scripts look.
const streamingJar = "share/hadoop/tools/lib/hadoop-streaming-" + hadoopVersion + ".jar"

// isPlaceholder tells our empty jar from a real one.
func isPlaceholder(jar string) bool {
	info, err := os.Stat(jar)
	return err == nil && info.Size() == 0
}

// isOurLink tells our links, which lead to a program of another name, from one
// that the user made to Hadoop's own command.
func isOurLink(path string) bool {
	program, err := os.Readlink(path)
	return err == nil && !Answers(program)
}

// Install lays out dir like a Hadoop installation whose commands are links to
// executable. It replaces nothing but an earlier installation's links.
func Install(dir, executable string) error {
	jar, bin := filepath.Join(dir, streamingJar), filepath.Join(dir, "bin")
	again := isPlaceholder(jar)
	paths := []string{jar}
	for _, name := range names {
		paths = append(paths, filepath.Join(bin, name))
	}
	for _, path := range paths {
		_, err := os.Lstat(path)
		if errors.Is(err, fs.ErrNotExist) || err == nil && again && (path == jar || isOurLink(path)) {
			continue
		}
		if err == nil {
			err = fmt.Errorf("%s exists and is not Heddle's: choose another directory", path)
		}
		return err
	}
	if err := errors.Join(os.MkdirAll(filepath.Dir(jar), 0o777), os.MkdirAll(bin, 0o777)); err != nil {
		return err
	}
	if err := os.WriteFile(jar, nil, 0o666); err != nil {
		return err
	}
	for _, name := range names {
		if err := renameio.Symlink(executable, filepath.Join(bin, name)); err != nil {
			return err
		}
	}
	return nil
}
