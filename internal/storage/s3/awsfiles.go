package s3

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/heddle/heddle/internal/base/lazy"
)

// awsFiles are the two files that hold profiles.
type awsFiles struct{ config, credentials awsFile }

type awsFile struct {
	path string
	// edited, if set, is what the SDK reads in the file's place.
	edited string
}

func readAWSFiles(getenv func(string) string) (awsFiles, error) {
	read := func(variable, base string) (awsFile, error) {
		path := getenv(variable)
		if home := getenv("HOME"); path == "" && home != "" {
			path = filepath.Join(home, ".aws", base)
		}
		data, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			return awsFile{path: os.DevNull}, nil
		}
		if edited := editForSDK(string(data)); edited != string(data) {
			return awsFile{path, edited}, err
		}
		return awsFile{path: path}, err
	}
	config, configErr := read("AWS_CONFIG_FILE", "config")
	credentials, credentialsErr := read("AWS_SHARED_CREDENTIALS_FILE", "credentials")
	return awsFiles{config, credentials}, errors.Join(configErr, credentialsErr)
}

var processLine = lazy.Regexp(`(?im)^([ \t]*credential_process[ \t]*[=:][ \t]*)([^\r\n]*["'][^\r\n]*)`)

// editForSDK mends two things that the Go SDK misreads in silence. It skips the
// section that follows a byte-order mark. And unlike the AWS CLI, it takes the
// outer quotes off a value and cuts it at " #" or " ;", even between quotes, so
//
//	credential_process = "/my tools/login" "a #1"
//
// would not run. Such a command is spelled in octal, for the shell to decode.
func editForSDK(text string) string {
	return processLine().ReplaceAllStringFunc(strings.TrimPrefix(text, "\ufeff"), func(line string) string {
		parts := processLine().FindStringSubmatch(line)
		var octal strings.Builder
		for _, b := range []byte(parts[2]) {
			fmt.Fprintf(&octal, `\%03o`, b)
		}
		return fmt.Sprintf(`%seval "$(printf '%s')"`, parts[1], &octal)
	})
}

// open returns a name under which the file can be read once, until release.
// It passes edited text through a pipe, which keeps its secrets off the disk.
func (f awsFile) open() (path string, release func(), _ error) {
	if f.edited == "" {
		return f.path, func() {}, nil
	}
	r, w, err := os.Pipe()
	if err != nil {
		return "", nil, err
	}
	go func() {
		_, _ = w.WriteString(f.edited) // fails only if nobody reads
		_ = w.Close()
	}()
	return fmt.Sprintf("/dev/fd/%d", r.Fd()), func() { _ = r.Close() }, nil
}
