package datadir

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"sync"

	"github.com/zeebo/xxh3"
)

const progressName = "progress"

// progress holds lower bounds. It is written after what it describes is on disk,
// and is not synced: an old or unreadable copy only exposes fewer losses.
type progress struct {
	// Transaction is the last one that this release wrote to raft.db.
	Transaction uint64 `json:"transaction"`
	// Held has, for each other member, a committed entry that it is known to have stored.
	Held map[string]uint64 `json:"held,omitempty"`
}

func progressLine(body []byte) []byte { return fmt.Appendf(nil, "%016x %s\n", xxh3.Hash(body), body) }

func readProgress(path string) progress {
	data, _ := os.ReadFile(path)
	line, _, _ := bytes.Cut(data, []byte("\n"))
	_, body, _ := bytes.Cut(line, []byte(" "))
	var p progress
	if !bytes.HasPrefix(data, progressLine(body)) || json.Unmarshal(body, &p) != nil {
		return progress{}
	}
	return p
}

type progressFile struct {
	mu      sync.Mutex
	file    *os.File
	current progress
}

func openProgress(path string, current progress) (*progressFile, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if current.Held == nil {
		current.Held = map[string]uint64{}
	}
	return &progressFile{file: file, current: current}, nil
}

// change writes in place, which needs no room on a full disk. A longer line's end may stay behind the new one.
func (p *progressFile) change(apply func(*progress)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	apply(&p.current)
	body, _ := json.Marshal(p.current)           // It has only numbers and strings.
	_, _ = p.file.WriteAt(progressLine(body), 0) // See progress.
}

func (p *progressFile) close() error {
	if p == nil {
		return nil
	}
	return p.file.Close()
}

// Held returns a committed entry that a member is known to have stored, or zero.
func (d *Dir) Held(member string) uint64 {
	d.progress.mu.Lock()
	defer d.progress.mu.Unlock()
	return d.progress.current.Held[member]
}

// NoteHeld records that a member has stored a committed entry.
func (d *Dir) NoteHeld(member string, index uint64) {
	if index > d.Held(member) {
		d.progress.change(func(p *progress) { p.Held[member] = max(p.Held[member], index) })
	}
}

// ForgetHeld drops what is known of the other members, for when the log begins a new history.
func (d *Dir) ForgetHeld() { d.progress.change(func(p *progress) { clear(p.Held) }) }
