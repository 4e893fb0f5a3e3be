package mapreduce

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/heddle/heddle/internal/mr/task"
)

// NamedOutput declares a further output, with types and a format of its own, in
// the folder of that name within the job's output. It returns the emit for it,
// which maps and reduces may both call. Only a task that does so writes a part.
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
		if invalid != nil {
			a.Fail(task.Permanent(fmt.Errorf("output %s: %w", name, invalid)))
			return
		}
		// Maps and reduces each count from 0.
		kind := "part-m-"
		if t.reducing {
			kind = "part-r-"
		}
		p := &parts[K, V]{Output: output, task: t, root: name, name: strings.Replace(t.partName(), "part-", kind, 1)}
		t.named = append(t.named, namedParts{&name, p})
		report(a, p.write(key, value))
	}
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
