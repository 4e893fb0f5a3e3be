package workdir

import (
	"os"
	"path/filepath"
)

const logs = "logs"

// Logs is a container's log folder.
func (d Dir) Logs(application string, id uint64) string {
	return filepath.Join(d.Container(application, id), logs)
}

// OpenLogs opens a container's log folder, such that no link of a task's making leads out of it.
func (d Dir) OpenLogs(application string, id uint64) (*os.Root, error) {
	own, err := os.OpenRoot(d.Container(application, id) + "/.") // The dot refuses a FIFO, which would block.
	if err != nil {
		return nil, err
	}
	defer own.Close()
	return openUnlinked(own, logs)
}
