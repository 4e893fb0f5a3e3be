package mapreduce

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/heddle/heddle/internal/mr/task"
)

// NamedOutput declares a further output, with types and a format of its own, in
// the folder of that name at the top of the output. It returns the emit for it,
// which the maps and reduces of any stage may call. Only a task that does so
// writes a part.
func NamedOutput[K, V any](name string, output Output[K, V]) (emit func(t *Task, key K, value V)) {
	invalid := cmp.Or(checkFolder(name), output.check())
	return func(t *Task, key K, value V) {
		a := t.attempt
		if t.sampling || a.Stopped() {
			return
		}
		for _, open := range t.named {
			if open.declared == &name {
				report(a, open.parts.(*parts[K, V]).write(key, value))
				return
			}
		}
		if err := cmp.Or(invalid, t.pipeline.checkFree(name)); err != nil {
			a.Fail(task.Permanent(fmt.Errorf("output %s: %w", name, err)))
			return
		}
		p := &parts[K, V]{Output: output, task: t, root: name, name: t.namedPartName()}
		t.named = append(t.named, namedParts{&name, p})
		report(a, p.write(key, value))
	}
}

// checkFree keeps a named output from sharing a folder with one of a Pipeline's Outputs.
func (p *pipeline) checkFree(name string) error {
	if top, _, _ := strings.Cut(name, "/"); slices.Contains(p.folders, top) {
		return errors.New("one of the Pipeline's Outputs has that folder")
	}
	return nil
}

// namedPartName sets the task apart: maps, reduces and stages each count from 0.
func (t *Task) namedPartName() string {
	kind := "part-m-"
	if t.reducing {
		kind = "part-r-"
	}
	name := strings.Replace(t.partName(), "part-", kind, 1)
	if len(t.pipeline.nodes) > 1 {
		name += "-" + t.stage
	}
	return name
}

// namedParts are what one task has written to one named output.
type namedParts struct {
	declared *string // its address tells the declaration from any other
	parts    interface{ close() error }
}

func (t *Task) closeNamedOutputs() error {
	for _, open := range t.named {
		if err := open.parts.close(); err != nil {
			return err
		}
	}
	return nil
}
