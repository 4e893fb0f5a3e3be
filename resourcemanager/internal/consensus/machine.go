package consensus

import (
	"errors"
	"io"

	"github.com/hashicorp/raft"
)

// An Entry is a committed piece of the log.
type Entry struct {
	Term uint64
	Data []byte
}

// A Machine is the state that the voters keep alike. Its methods are called one at a time.
type Machine interface {
	// Apply returns once the entries have taken effect. After a restart it is
	// given again those that followed the last snapshot.
	Apply([]Entry)
	Snapshot() ([]byte, error)
	// Restore replaces all state.
	Restore([]byte) error
}

type fsm struct {
	machine Machine
	// restoreErr keeps a cause that Raft, when starting, only logs.
	restoreErr error
}

func (f *fsm) Apply(log *raft.Log) any { return f.ApplyBatch([]*raft.Log{log})[0] }

func (f *fsm) ApplyBatch(logs []*raft.Log) []any {
	entries := make([]Entry, 0, len(logs))
	for _, log := range logs {
		if log.Type == raft.LogCommand {
			entries = append(entries, Entry{Term: log.Term, Data: log.Data})
		}
	}
	f.machine.Apply(entries)
	return make([]any, len(logs))
}

func (f *fsm) Snapshot() (raft.FSMSnapshot, error) {
	data, err := f.machine.Snapshot()
	return snapshot(data), err
}

func (f *fsm) Restore(source io.ReadCloser) error {
	data, err := io.ReadAll(source)
	if err == nil {
		err = f.machine.Restore(data)
	}
	f.restoreErr = err
	return err
}

type snapshot []byte

func (s snapshot) Persist(sink raft.SnapshotSink) error {
	if _, err := sink.Write(s); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

func (snapshot) Release() {}
