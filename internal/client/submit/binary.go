package submit

import (
	"debug/buildinfo"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/client/cli"
)

// checkBinary refuses an executable that no node can run, or a --binary from other source.
func (s *Submission) checkBinary(nodes []*heddlev1.Node) error {
	subject, platform := "this program", runtime.GOOS+"/"+runtime.GOARCH
	if path := s.Options.Binary; path != "" {
		other, err := buildinfo.ReadFile(path)
		if err != nil {
			return cli.Usagef("--binary: %w; give a build of %s for the nodes' system", err, filepath.Base(os.Args[0]))
		}
		if own, ok := debug.ReadBuildInfo(); ok && source(own) != source(other) {
			return cli.Usagef("--binary %s was built from %s, and this program from %s: build both from the same source",
				path, source(other), source(own))
		}
		subject, platform = path, setting(other, "GOOS")+"/"+setting(other, "GOARCH")
	}
	warning, err := checkPlatform(subject, platform, nodes)
	if warning != "" {
		s.Display.Warn(warning)
	}
	return err
}

// source names a build's main package and, if Go knows it, its version or commit.
func source(build *debug.BuildInfo) string {
	return strings.TrimSuffix(build.Path+"@"+build.Main.Version, "@")
}

func setting(build *debug.BuildInfo, key string) string {
	if i := slices.IndexFunc(build.Settings, func(s debug.BuildSetting) bool { return s.Key == key }); i >= 0 {
		return build.Settings[i].Value
	}
	return ""
}

func checkPlatform(subject, platform string, nodes []*heddlev1.Node) (warning string, _ error) {
	nodes = slices.DeleteFunc(slices.Clone(nodes), func(n *heddlev1.Node) bool { return n.GetState() == heddlev1.NodeState_NODE_STATE_LOST })
	all := len(nodes)
	others := slices.DeleteFunc(nodes, func(n *heddlev1.Node) bool { return n.GetPlatform() == platform })
	if len(others) == 0 {
		return "", nil
	}
	theirs := others[0].GetPlatform()
	if len(others) < all {
		return fmt.Sprintf("%s is built for %s, so it cannot start on %d of the %d nodes, such as %s (%s)",
			subject, platform, len(others), all, others[0].GetRef().GetName(), theirs), nil
	}
	system, processor, _ := strings.Cut(theirs, "/")
	return "", fmt.Errorf("%s is built for %s, but the nodes are %s: build it for them as well, with "+
		"\"CGO_ENABLED=0 GOOS=%s GOARCH=%s go build -o FILE\", and add --binary FILE", subject, platform, theirs, system, processor)
}
