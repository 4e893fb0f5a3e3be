package localcluster

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/heddle/heddle/api"
)

// announcementFile has an application's id and its ResourceManager's address, each on a line.
const announcementFile = "announcement"

// Announce lets the user's other processes find the cluster's application with [LiveRuns].
func (e *Embedded) Announce(application string) error {
	return e.workspace.write(announcementFile, []byte(application+"\n"+e.address))
}

// A LiveRun is an embedded cluster that another process owns.
type LiveRun struct {
	// Application is empty while the cluster starts or stops.
	Application  string
	dir, address string
}

// LiveRuns lists the embedded clusters in workDir.
func LiveRuns(workDir string) (runs []LiveRun, _ error) {
	entries, err := os.ReadDir(workDir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if run := (LiveRun{dir: filepath.Join(workDir, entry.Name())}); workspaceName().MatchString(entry.Name()) && run.isOwned() {
			run.Application, run.address, _ = strings.Cut(run.announcement(), "\n")
			runs = append(runs, run)
		}
	}
	return runs, err
}

func (r LiveRun) announcement() string {
	text, _ := os.ReadFile(filepath.Join(r.dir, announcementFile)) // Without one there is nothing to reach.
	return string(text)
}

func (r LiveRun) isOwned() bool {
	lock := flock.New(filepath.Join(r.dir, lockFile), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}

// Ended reports whether the cluster is gone. Its folder may be another's by now.
func (r LiveRun) Ended() bool {
	return !r.isOwned() || r.announcement() != r.Application+"\n"+r.address
}

// Dial connects as the cluster's user.
func (r LiveRun) Dial() (*api.Client, error) {
	return api.Dial(api.ClientConfig{ResourceManagers: []string{r.address}, Credentials: filepath.Join(r.dir, "user.pem")})
}
