package peers

import (
	"context"
	_ "embed"
	"errors"
	"os"
	"path/filepath"
)

const stormVersion = "2.8.0"

//go:embed storm-pom.xml
var stormPOM []byte

// InstallStorm returns a STORM_HOME with the jars of the daemons and the workers. It needs mvn and java.
func InstallStorm(ctx context.Context) (home string, _ error) {
	return install(ctx, "storm-"+stormVersion, func(dir string) error {
		if err := fetchJars(ctx, dir, stormPOM, "-Dstorm.version="+stormVersion); err != nil {
			return err
		}
		return errors.Join(os.Symlink("jars", filepath.Join(dir, "lib")), os.Symlink("jars", filepath.Join(dir, "lib-worker")))
	})
}
