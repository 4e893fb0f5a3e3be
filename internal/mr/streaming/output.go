package streaming

import (
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/heddle/heddle/internal/mr/streaming/spec"
	"github.com/heddle/heddle/internal/mr/task"
	"github.com/heddle/heddle/internal/storage"
)

// A sink takes the records that a task saves.
type sink interface {
	write(key, value []byte) error
	close() error
}

// output passes what produce emits to the stage's part files, if it is saved, and
// to the stages that read it.
func (r *run) output(counter string, produce func(emitFunc) error) error {
	name, err := r.partName()
	if err != nil {
		return err
	}
	var saved sink = r.newPart(name)
	if r.Saved && r.Output.KeyFolders {
		saved = &keyFolders{attempt: r.attempt, newPart: func(folder string) *part { return r.newPart(path.Join(folder, name)) }}
	}
	var records int64
	save := func(key, value []byte) error {
		records++
		return saved.write(key, value)
	}
	if err := produce(toAll(append(r.listeners[r.node], save))); err != nil {
		return err
	}
	r.attempt.Count(task.EngineGroup, counter, records)
	return saved.close()
}

func (r *run) partName() (string, error) {
	chunks := r.attempt.Split.GetChunks()
	if r.Output.InputNames == 0 || !r.first() || len(chunks) == 0 {
		return fmt.Sprintf("part-%05d", r.number()), nil
	}
	input, err := storage.Parse(chunks[0].GetPath())
	names := strings.Split(input.Name(), "/")
	return path.Join(names[max(0, len(names)-r.Output.InputNames):]...), err
}

func (r *run) newPart(name string) *part {
	a := r.attempt
	create := func(name string) (io.WriteCloser, error) { return a.Create(path.Join(r.Folder, name)) }
	part := newPart(r.Spec, strings.TrimSuffix(a.Stage.GetOutput()+"/"+r.Folder, "/"), name, create)
	// An empty part has a header in some formats, and would be a file outside the table's partitions.
	part.Lazy = part.Lazy || task.CommitOptions(a.Host.Job).Mode.ChangesTable()
	if !r.Saved {
		part.Container = spec.NoFile
	}
	return part
}
