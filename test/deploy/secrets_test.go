package deploy

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/mr/mrpb"
)

const secret = "hunter2"

func (c *target) searchForSecrets(t *testing.T) {
	s := c.For(t)
	if got := s.Read("seen"); got != secret+"-property "+secret+"-variable\n" {
		t.Fatalf("the task was given %q", got)
	}
	places := map[string]string{
		"the ResourceManager's log": c.managerProcess.Stderr(),
		"the node's log":            c.nodeProcess.Stderr(),
		"the listing":               s.MustRun("app", "list", "--json").Stdout,
		"the status":                s.MustRun("app", "status", "--json", c.job).Stdout,
		"the job's logs":            s.MustRun("app", "logs", c.job).String(),
	}
	for _, p := range s.Processes() {
		places["the command line "+p.Command] = p.Command
	}
	for _, dir := range []string{"data/resourcemanager", "data/nodemanager", "store"} {
		names := s.Files(dir)
		if len(names) == 0 {
			t.Errorf("%s is empty", dir)
		}
		for _, name := range names {
			// The job's running files come and go, and a FIFO would block.
			if info, err := os.Lstat(s.Path(dir, name)); err == nil && info.Mode().IsRegular() {
				content, _ := os.ReadFile(s.Path(dir, name))
				places[filepath.Join(dir, name)] = string(content)
			}
		}
	}
	// The job's own file holds both secrets, and its key stands for all of the launch's environment.
	key := c.workerVariable(t, mrpb.KeyVariable)
	for place, content := range places {
		if strings.Contains(content, secret) || strings.Contains(content, key) {
			t.Errorf("%s shows a secret", place)
		}
	}
}
