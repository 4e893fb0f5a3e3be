package peers

import (
	"context"
	"os/exec"
	"path/filepath"
)

const yarnClientVersion = "1.0.3"

// InstallYARNClient returns a Python interpreter that can import yarn_api_client.
func InstallYARNClient(ctx context.Context) (python string, err error) {
	dir, err := install(ctx, "yarn-api-client-"+yarnClientVersion, func(dir string) error {
		if err := run(exec.CommandContext(ctx, "python3", "-m", "venv", dir)); err != nil {
			return err
		}
		return run(exec.CommandContext(ctx, filepath.Join(dir, "bin", "pip"), "install", "--quiet", "yarn-api-client=="+yarnClientVersion))
	})
	return filepath.Join(dir, "bin", "python"), err
}
