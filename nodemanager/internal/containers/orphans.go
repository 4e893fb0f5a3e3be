package containers

import (
	"slices"
	"strings"

	"github.com/heddle/heddle/nodemanager/internal/process"
	"github.com/heddle/heddle/nodemanager/internal/workdir"
)

// killOrphans ends the processes of this node's containers that have the chosen
// ids. It needs no record of them: their environment names their work directory.
func (m *Manager) killOrphans(chosen func(id uint64) bool) (killed bool) {
	return process.KillOrphans(func(variable string) bool {
		path, ok := strings.CutPrefix(variable, contextVariable+"=")
		return ok && slices.ContainsFunc(m.config.WorkDirs, func(dir workdir.Dir) bool {
			id, ours := dir.ContainerOf(path)
			return ours && chosen(id)
		})
	})
}
