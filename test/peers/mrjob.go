package peers

import (
	"context"
	"os/exec"
	"path/filepath"
)

const mrjobVersion = "0.7.4"

// InstallMRJob returns a Python interpreter that can import mrjob.
func InstallMRJob(ctx context.Context) (python string, err error) {
	dir, err := install(ctx, "mrjob-"+mrjobVersion, func(dir string) error {
		if err := run(exec.CommandContext(ctx, "python3", "-m", "venv", dir)); err != nil {
			return err
		}
		// mrjob imports distutils and pipes, which newer Pythons have dropped.
		return run(exec.CommandContext(ctx, filepath.Join(dir, "bin", "pip"), "install", "--quiet",
			"mrjob=="+mrjobVersion, "setuptools", "standard-pipes; python_version >= '3.13'"))
	})
	return filepath.Join(dir, "bin", "python"), err
}
