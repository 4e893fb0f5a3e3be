// Package journal keeps what an ApplicationMaster must leave for its successors:
// the plan, the finished tasks and the winners to commit.
//
// Every record's name holds its writer's attempt number. So a master that has
// been replaced without knowing it can add records, but overwrite none.
package journal

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/internal/mr/mrpb"
)

const (
	format = 1

	planPrefix     = "plan-"
	finishedPrefix = "finished-"
	winnersPrefix  = "winners-"
)

// ErrDamaged means that a record cannot be understood, however often it is read.
var ErrDamaged = errors.New("is damaged")

// A Store holds an application's records.
type Store interface {
	PutRecord(ctx context.Context, name string, data []byte) error
	Record(ctx context.Context, name string) ([]byte, error)
	// Records lists the names in order.
	Records(ctx context.Context) ([]string, error)
}

// A Journal is one ApplicationMaster's view of the records. Append may be called
// beside the other methods, from one goroutine, once the plan is stored.
type Journal struct {
	store     Store
	attempt   uint32
	plannedBy uint32
	batches   int
}

// New returns the journal of an attempt.
func New(store Store, attempt uint32) *Journal {
	return &Journal{store: store, attempt: attempt, plannedBy: attempt}
}

// Recovered is what earlier masters have stored.
type Recovered struct {
	// Plan is nil if none was stored. All the rest belongs to it.
	Plan *mrpb.Plan
	// Winners names a record that is fit to commit, if a master got that far.
	Winners string
	// Finished is otherwise the journal, oldest first.
	Finished []*mrpb.FinishedTask
}

// Plan returns the plan of the latest master that stored one, or nil.
func (j *Journal) Plan(ctx context.Context) (*mrpb.Plan, error) {
	names, err := j.list(ctx)
	if err != nil {
		return nil, err
	}
	record, err := j.latestPlan(ctx, names)
	return record.GetPlan(), err
}

// Recover reads what earlier masters stored, and has later records belong to their plan.
func (j *Journal) Recover(ctx context.Context) (Recovered, error) {
	names, err := j.list(ctx)
	if err != nil {
		return Recovered{}, err
	}
	planned, err := j.latestPlan(ctx, names)
	if planned.GetPlan() == nil {
		return Recovered{}, err
	}
	j.plannedBy = planned.GetPlannedBy()
	recovered := Recovered{Plan: planned.GetPlan()}
	for _, name := range slices.Concat(withPrefix(names, winnersPrefix), withPrefix(names, finishedPrefix)) {
		switch record, err := j.read(ctx, name); {
		case errors.Is(err, ErrDamaged):
			notice := fmt.Sprintf("record %s in the cluster store is damaged, so its work is done again", name)
			recovered.Plan.Notices = append(recovered.Plan.Notices, notice)
		case err != nil:
			return Recovered{}, err
		case record.GetPlannedBy() != j.plannedBy:
		case record.GetWinners() != nil:
			recovered.Winners = name
			return recovered, nil
		default:
			recovered.Finished = append(recovered.Finished, record.GetFinished()...)
		}
	}
	return recovered, nil
}

func (j *Journal) latestPlan(ctx context.Context, names []string) (*mrpb.Record, error) {
	names = withPrefix(names, planPrefix)
	if len(names) == 0 {
		return nil, nil
	}
	return j.read(ctx, names[len(names)-1])
}

// PutPlan stores the plan. Each master does so, even with one that it inherited,
// so that a late plan of a replaced master never comes last.
func (j *Journal) PutPlan(ctx context.Context, plan *mrpb.Plan) error {
	return j.write(ctx, j.name(planPrefix), &mrpb.Record{Plan: plan})
}

// Append stores a batch of finished tasks.
func (j *Journal) Append(ctx context.Context, finished []*mrpb.FinishedTask) error {
	j.batches++
	return j.write(ctx, fmt.Sprintf("%s-%010d", j.name(finishedPrefix), j.batches), &mrpb.Record{Finished: finished})
}

// PutWinners stores what to commit, and returns the record's name.
func (j *Journal) PutWinners(ctx context.Context, winners *mrpb.Winners) (string, error) {
	name := j.name(winnersPrefix)
	return name, j.write(ctx, name, &mrpb.Record{Winners: winners})
}

// Winners returns what a decision to commit names.
func (j *Journal) Winners(ctx context.Context, name string) (*mrpb.Winners, error) {
	record, err := j.read(ctx, name)
	return record.GetWinners(), err
}

// name pads the number, so that the order of names is the order of masters.
func (j *Journal) name(prefix string) string { return fmt.Sprintf("%s%010d", prefix, j.attempt) }

// list makes no call for the first master, which has no records to find.
func (j *Journal) list(ctx context.Context) ([]string, error) {
	if j.attempt == 1 {
		return nil, nil
	}
	return j.store.Records(ctx)
}

func withPrefix(names []string, prefix string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !strings.HasPrefix(name, prefix) })
}

func (j *Journal) write(ctx context.Context, name string, record *mrpb.Record) error {
	record.Format, record.PlannedBy = format, j.plannedBy
	data, err := proto.Marshal(record)
	if err != nil {
		return fmt.Errorf("store record %s: %w", name, err)
	}
	return j.store.PutRecord(ctx, name, seal(data))
}

// seal appends a checksum, since damage can leave a record that still parses.
func seal(data []byte) []byte { return binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data)) }

func unseal(sealed []byte) (data []byte, intact bool) {
	end := len(sealed) - crc32.Size
	if end < 0 {
		return nil, false
	}
	return sealed[:end], binary.BigEndian.Uint32(sealed[end:]) == crc32.ChecksumIEEE(sealed[:end])
}

func (j *Journal) read(ctx context.Context, name string) (*mrpb.Record, error) {
	sealed, err := j.store.Record(ctx, name)
	if err != nil {
		return nil, err
	}
	data, intact := unseal(sealed)
	if !intact {
		return nil, fmt.Errorf("record %s %w: its checksum is wrong; check the cluster store's disk, and submit the job again", name, ErrDamaged)
	}
	record := new(mrpb.Record)
	if err := proto.Unmarshal(data, record); err != nil {
		return nil, fmt.Errorf("record %s %w: %w", name, ErrDamaged, err)
	}
	// An application's masters all run one binary, so no other format is genuine.
	if record.GetFormat() != format {
		return nil, fmt.Errorf("record %s has format %d, not %d, so it %w", name, record.GetFormat(), format, ErrDamaged)
	}
	return record, nil
}
