package commit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"github.com/heddle/heddle/internal/storage"
)

// On a store that renames, the name of one directory in the hidden sibling is
// the state of a table's change:
//
//	ready -> moving -> done
//	  |        |
//	withdrawn  undoing
//
// Every rename into or out of the table has its other end in that directory. So
// once the state has changed, a slow master's renames fail.
func (r *renames) moving() storage.Path    { return r.staging.Join("moving") }
func (r *renames) done() storage.Path      { return r.staging.Join("done") }
func (r *renames) undoing() storage.Path   { return r.staging.Join("undoing") }
func (r *renames) withdrawn() storage.Path { return r.staging.Join("withdrawn") }

const movesRecord = "moves"

// moves are stored before the table is touched, for whoever has to undo them.
type moves struct {
	versioned
	Tag   tag    `json:"tag"`
	Moves []move `json:"moves"`
}

// A move puts one file or one whole partition into the table.
type move struct {
	Name      []byte `json:"name"` // need not be UTF-8
	Partition bool   `json:"partition,omitempty"`
}

// earlierPartition is where the partition that a move replaces is kept. As with
// [renames.earlier], nothing can be renamed over it.
func earlierPartition(state storage.Path, move int) storage.Path {
	return state.Join(fmt.Sprint(".earlier-", move))
}

func (c tableChange) moves() (all []move) {
	for _, partition := range c.partitions {
		all = append(all, move{Name: []byte(partition), Partition: true})
	}
	for _, file := range c.files {
		if !c.replaces(partitionOf(file.Name)) {
			all = append(all, move{Name: []byte(file.Name)})
		}
	}
	return all
}

func (r *renames) changeTable(ctx context.Context, c tableChange) error {
	err := r.prepareMoves(ctx, c)
	if moving, statErr := storage.Exists(ctx, r.store, r.moving()); statErr != nil {
		return statErr
	} else if moving {
		err = r.makeMoves(ctx, c)
	}
	// Whatever has failed, another master may have finished.
	switch done, statErr := storage.Exists(ctx, r.store, r.done()); {
	case statErr != nil:
		return statErr
	case done:
		return afterPublishing(r.markTable(ctx))
	case err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, ErrLost):
		return undoable(err)
	}
	for _, unfinished := range []storage.Path{r.moving(), r.undoing()} {
		if exists, statErr := storage.Exists(ctx, r.store, unfinished); statErr != nil {
			return statErr
		} else if exists {
			return errors.Join(outputError(r.dir, ErrLost), err)
		}
	}
	return r.verify(ctx, r.dir, c.files)
}

// prepareMoves takes the change from ready to moving, unless it is past that.
func (r *renames) prepareMoves(ctx context.Context, c tableChange) error {
	if ready, err := storage.Exists(ctx, r.store, r.ready()); !ready {
		return err
	}
	if err := c.awaitOthers(ctx, r.store, r.dir, r.staging); err != nil {
		return err
	}
	if err := storeRecord(ctx, r.store, r.staging.Join(movesRecord), &moves{Tag: c.tag, Moves: c.moves()}); err != nil {
		return err
	}
	if err := c.checkLayout(ctx, r.store, r.dir); err != nil {
		return err
	}
	var markers []string
	for _, partition := range c.partitions {
		if _, err := c.replaceable(ctx, r.store, r.dir.Join(partition), r.dir.Join(partition)); err != nil {
			return err
		}
		markers = append(markers, path.Join(partition, SuccessMarker))
	}
	if err := r.gather(ctx, c.files, markers...); err != nil {
		return err
	}
	return r.store.Rename(ctx, r.ready(), r.moving())
}

// makeMoves takes the change from moving to done.
func (r *renames) makeMoves(ctx context.Context, c tableChange) error {
	if err := r.sync(ctx, r.staging); err != nil {
		return err
	}
	if err := r.store.Mkdir(ctx, r.dir); err != nil {
		return err
	}
	all := c.moves()
	for i, m := range all {
		if err := r.makeMove(ctx, c, i, m); err != nil {
			return err
		}
	}
	if err := r.syncParents(ctx, all); err != nil {
		return err
	}
	return r.store.Rename(ctx, r.moving(), r.done())
}

func (r *renames) makeMove(ctx context.Context, c tableChange, i int, m move) error {
	from, to := r.moving().Join(string(m.Name)), r.dir.Join(string(m.Name))
	if pending, err := storage.Exists(ctx, r.store, from); !pending {
		return err
	}
	if err := storage.MkdirAll(ctx, r.store, to.Dir()); err != nil {
		return err
	}
	if m.Partition {
		aside := earlierPartition(r.moving(), i)
		if err := r.moveAside(ctx, to, aside); err != nil {
			return err
		}
		// Another program may have added a file since the first check, but can add none now.
		if _, err := c.replaceable(ctx, r.store, to, aside); err != nil {
			return err
		}
	}
	err := r.store.Rename(ctx, from, to)
	if err != nil {
		// Another master may have made the move.
		if pending, statErr := storage.Exists(ctx, r.store, from); !pending {
			return statErr
		}
	}
	return err
}

func (r *renames) syncParents(ctx context.Context, all []move) error {
	files := make([]File, len(all))
	for i, m := range all {
		files[i].Name = string(m.Name)
	}
	for _, dir := range append(directories(files), ".") {
		if err := ignoreAbsence(r.sync(ctx, r.dir.Join(dir))); err != nil {
			return err
		}
	}
	return r.sync(ctx, r.dir.Dir())
}

// markTable needs the hidden sibling, which is gone only once a master has done this.
func (r *renames) markTable(ctx context.Context) error {
	if err := ignoreAbsence(r.sync(ctx, r.staging)); err != nil {
		return err
	}
	if err := ignoreAbsence(r.mark(ctx, r.dir.Join(SuccessMarker))); err != nil {
		return err
	}
	return r.sync(ctx, r.dir)
}

// restoreTable undoes a change that is not done.
func (r *renames) restoreTable(ctx context.Context) (published bool, _ error) {
	record, err := loadRecord[moves](ctx, r.store, r.staging.Join(movesRecord))
	if record == nil {
		return false, err
	}
	for _, step := range [][2]storage.Path{{r.ready(), r.withdrawn()}, {r.moving(), r.undoing()}} {
		if err := ignoreAbsence(r.store.Rename(ctx, step[0], step[1])); err != nil && !errors.Is(err, fs.ErrExist) {
			return false, err
		}
	}
	if done, err := storage.Exists(ctx, r.store, r.done()); err != nil {
		return false, err
	} else if done {
		return true, r.markTable(ctx)
	}
	return false, r.undoMoves(ctx, record)
}

func (r *renames) undoMoves(ctx context.Context, record *moves) error {
	if undoing, err := storage.Exists(ctx, r.store, r.undoing()); !undoing {
		return err
	}
	if err := r.sync(ctx, r.staging); err != nil {
		return err
	}
	var errs []error
	for i, m := range record.Moves {
		if name := string(m.Name); m.Partition {
			errs = append(errs, r.restorePartition(ctx, name, earlierPartition(r.undoing(), i), record.Tag))
		} else {
			errs = append(errs, r.takeBack(ctx, name))
		}
	}
	return errors.Join(append(errs, r.syncParents(ctx, record.Moves))...)
}

// takeBack can succeed only once, since it never replaces.
func (r *renames) takeBack(ctx context.Context, name string) error {
	if back, err := storage.Exists(ctx, r.store, r.undoing().Join(name)); back || err != nil {
		return err
	}
	if err := r.store.Rename(ctx, r.dir.Join(name), r.undoing().Join(name)); !errors.Is(err, fs.ErrExist) {
		return ignoreAbsence(err)
	}
	return nil
}

func (r *renames) restorePartition(ctx context.Context, name string, earlier storage.Path, ours tag) error {
	partition := r.dir.Join(name)
	present, err := filesIn(ctx, r.store, partition)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(present, ours.isOn) {
		if slices.ContainsFunc(present, func(file File) bool { return !ours.isOn(file) && !dispensable(file.Name) }) {
			return fmt.Errorf("something else has written into the new %s, so it stays, and the earlier partition is kept in %s", partition, earlier)
		}
		if err := r.takeBack(ctx, name); err != nil {
			return err
		}
	}
	if entries, err := r.store.List(ctx, earlier); len(entries) == 0 {
		return ignoreAbsence(err)
	}
	if err := ignoreAbsence(r.store.Rename(ctx, earlier, partition)); err != nil {
		return fmt.Errorf("the earlier partition is kept in %s: %w", earlier, err)
	}
	return nil
}
