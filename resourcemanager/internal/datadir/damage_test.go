package datadir_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"

	"github.com/heddle/heddle/resourcemanager/internal/datadir"
)

const owner = "rm-1"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(path string) (*datadir.Dir, error) { return datadir.Open(path, owner, hclog.NewNullLogger()) }

func command(index uint64, size int) *raft.Log {
	return &raft.Log{Index: index, Term: 3, Data: bytes.Repeat(fmt.Appendf(nil, "%04d", index), size/4)}
}

// write fills a folder with a vote, two snapshots, and a log that takes branch and overflow pages.
func write(t *testing.T, path string) {
	d, err := open(path)
	check(t, err)
	defer d.Close()
	check(t, errors.Join(d.SetUint64([]byte(datadir.TermKey), 3),
		d.SetUint64([]byte(datadir.VoteTermKey), 3), d.Set([]byte("LastVoteCand"), []byte("rm-2"))))
	var entries []*raft.Log
	for index := range uint64(100) {
		entries = append(entries, command(index+1, 40))
	}
	check(t, d.StoreLogs(entries))
	_, transport := raft.NewInmemTransport("")
	for _, index := range []uint64{20, 40} {
		members := raft.Configuration{Servers: []raft.Server{{ID: owner, Address: "alpha:7700"}}}
		sink, err := d.Snapshots().Create(raft.SnapshotVersionMax, index, 3, members, 1, transport)
		check(t, err)
		_, err = fmt.Fprintf(sink, "the state after entry %d", index)
		check(t, errors.Join(err, sink.Close()))
	}
	check(t, errors.Join(d.DeleteRange(1, 30), d.DeleteRange(95, 100), d.StoreLog(command(95, 6000)), d.StoreLog(command(96, 40))))
	d.NoteHeld("rm-2", 90)
}

// describe returns all that Raft can read from its stores.
func describe(log raft.LogStore, stable raft.StableStore, snapshots raft.SnapshotStore) (string, error) {
	var text strings.Builder
	for _, key := range []string{datadir.TermKey, datadir.VoteTermKey, "LastVoteCand"} {
		value, err := stable.Get([]byte(key))
		fmt.Fprintf(&text, "%s %x %v\n", key, value, err)
	}
	first, firstErr := log.FirstIndex()
	last, lastErr := log.LastIndex()
	listed, err := snapshots.List()
	if err := errors.Join(firstErr, lastErr, err); err != nil || len(listed) == 0 {
		return text.String(), err
	}
	for index := first; index <= last; index++ {
		var entry raft.Log
		if err := log.GetLog(index, &entry); err != nil {
			return "", err
		}
		fmt.Fprintf(&text, "%d %d %v %s\n", entry.Index, entry.Term, entry.Type, entry.Data)
	}
	meta, source, err := snapshots.Open(listed[0].ID)
	if err != nil {
		return "", err
	}
	defer source.Close()
	fmt.Fprintln(&text, *meta)
	_, err = io.Copy(&text, source)
	return text.String(), err
}

func read(path string) (string, error) {
	d, err := open(path)
	if err != nil {
		return "", err
	}
	defer d.Close()
	return describe(d, d, d.Snapshots())
}

func filesOf(t *testing.T, dir string) map[string][]byte {
	files := map[string][]byte{}
	check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[path], err = os.ReadFile(path)
		}
		return err
	}))
	return files
}

// damages yields a file's content cut, zeroed in stretches, and with bytes changed. Zeros
// are mostly unused room, so the changes go to the other bytes and their neighbours.
func damages(whole []byte, count int) func(yield func(what string, content []byte) bool) {
	var used []int
	for i, b := range whole {
		if b != 0 || i > 0 && whole[i-1] != 0 || i%os.Getpagesize() < 32 {
			used = append(used, i)
		}
	}
	random := rand.New(rand.NewPCG(1, uint64(len(whole))))
	return func(yield func(string, []byte) bool) {
		for i := range count {
			content, at := slices.Clone(whole), used[random.IntN(len(used))]
			if i%3 == 0 {
				at = min(at-at%os.Getpagesize()+random.IntN(128), len(whole)-1) // A page's structure is at its start.
			}
			var what string
			switch i % 10 {
			case 0:
				what, content = "cut", content[:at]
			case 1:
				what = "zeroed"
				clear(content[at:min(at+1+random.IntN(8192), len(content))])
			case 2, 3, 4, 5:
				what = "a bit flipped"
				content[at] ^= 1 << random.IntN(8)
			default:
				what = "a byte changed"
				content[at] ^= byte(1 + random.IntN(255))
			}
			if !yield(fmt.Sprint(what, " at ", at), content) {
				return
			}
		}
	}
}

// forEachDamage harms one file at a time, and puts all back after each.
func forEachDamage(t *testing.T, dir string, perFile int, try func(path, what string)) {
	files := filesOf(t, dir)
	// File systems flush a file that is rewritten in place, which would take most of the time.
	put := func(path string, content []byte) {
		check(t, os.RemoveAll(path))
		if content != nil {
			check(t, os.WriteFile(path, content, 0o600))
		}
	}
	for path, whole := range files {
		for what, content := range damages(whole, min(len(whole), perFile)) {
			put(path, content)
			try(path, what)
			for _, name := range []string{path, filepath.Join(dir, "raft.db"), filepath.Join(dir, "progress")} {
				put(name, files[name])
			}
		}
	}
}

func TestDamageGivesTheRightStateOrARefusal(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write(t, dir)
	want, err := read(dir)
	check(t, err)
	if !strings.Contains(want, "96 3 LogCommand 0096") || !strings.HasSuffix(want, "after entry 40") {
		t.Fatalf("the whole folder gives:\n%s", want)
	}
	refused := map[string]int{}
	forEachDamage(t, dir, 2000, func(path, what string) {
		switch got, err := read(dir); {
		case err != nil && !strings.Contains(err.Error(), path):
			t.Errorf("%s, %s: the refusal does not name it: %v", path, what, err)
		case err != nil:
			refused[filepath.Base(path)]++
		case got != want:
			t.Errorf("%s, %s: it is taken for another state", path, what)
		}
	})
	t.Log("refused:", refused)
}

func TestDamageToTheFirstReleasesFilesGivesNoPanic(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS("../../../test/deploy/testdata/releases/0.1.0/resourcemanager")))
	hasData := func() (bool, error) {
		return datadir.Check(dir, owner, func([]byte) error { return nil }, func(*raft.Log) {})
	}
	if has, err := hasData(); !has || err != nil {
		t.Fatalf("the whole folder gives %t, %v", has, err)
	}
	forEachDamage(t, dir, 400, func(path, what string) {
		if has, err := hasData(); !has && err == nil {
			t.Errorf("%s, %s: it is taken for a new folder", path, what)
		} else if err == nil && strings.HasSuffix(path, "raft.db") {
			_, _ = read(dir) // With no checksums, a changed value cannot be told from a true one.
		}
	})
}

// The other store is the one that release 0.1.0 uses.
func TestTheFirstReleaseCanTakeTheFolderBack(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write(t, dir)
	withOldStore := func(use func(*raftboltdb.BoltStore)) string {
		old, err := raftboltdb.NewBoltStore(filepath.Join(dir, "raft.db"))
		check(t, err)
		defer old.Close()
		snapshots, err := raft.NewFileSnapshotStore(dir, 2, io.Discard)
		check(t, err)
		use(old)
		text, err := describe(old, old, snapshots)
		check(t, err)
		return text
	}
	for index := uint64(97); index < 99; index++ {
		want := withOldStore(func(old *raftboltdb.BoltStore) { check(t, old.StoreLog(command(index, 40))) })
		if got, err := read(dir); got != want || err != nil {
			t.Fatalf("%v: this release reads\n%s\nand the first\n%s", err, got, want)
		}
	}

	// The checksum of the whole is void once the other has written, but not those of the entries.
	withOldStore(func(old *raftboltdb.BoltStore) {
		var entry raft.Log
		check(t, old.GetLog(50, &entry))
		entry.Data[0] ^= 1
		check(t, old.StoreLog(&entry))
	})
	if _, err := read(dir); !datadir.IsLoss(err) || !strings.Contains(err.Error(), "entry 50 does not match its checksum") {
		t.Errorf("a changed entry gives %v", err)
	}
}

func TestDamageWhileOpenIsAnError(t *testing.T) {
	t.Parallel()
	for name, harm := range map[string]func(whole []byte) []byte{
		"emptied": func([]byte) []byte { return nil },
		"cut":     func(whole []byte) []byte { return whole[:2*os.Getpagesize()] },
		"zeroed":  func(whole []byte) []byte { return make([]byte, len(whole)) },
		"changed": func(whole []byte) []byte { return bytes.ReplaceAll(whole, []byte("00500050"), []byte("00510050")) },
	} {
		dir := t.TempDir()
		write(t, dir)
		d, err := open(dir)
		check(t, err)
		path := filepath.Join(dir, "raft.db")
		check(t, os.WriteFile(path, harm(filesOf(t, dir)[path]), 0o600))
		if err := d.GetLog(50, new(raft.Log)); !datadir.IsLoss(err) {
			t.Errorf("%s: reading gives %v", name, err)
		}
		check(t, d.Close())
	}
}
