package task

import (
	"bufio"
	"encoding/json"
	"fmt"
	"sync"

	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/internal/rpc"
)

const maxRejectedSize = 64 << 10

// A BadRecord is one line of a list in [mrpb.RejectedDir].
type BadRecord struct {
	// File is empty for a record that was not read from one. The list then has
	// its stage in place of File and Offset.
	File   string `json:"file"`
	Offset int64  `json:"offset"`
	Cause  string `json:"cause"`
	Record string `json:"record"`
}

func (r BadRecord) String() string {
	const shown = 200
	text := "bad record"
	if r.File != "" {
		text += fmt.Sprintf(" at offset %d of %s", r.Offset, r.File)
	}
	if r.Record != "" {
		text += fmt.Sprintf(", %.*q", shown, r.Record)
	}
	return text + ": " + rpc.Text(r.Cause, maxNoticeSize)
}

// rejects are the bad records of one attempt.
type rejects struct {
	mu    sync.Mutex
	count int64
	list  *bufio.Writer // nil until the first
}

// Reject counts and lists a record that the job leaves out. If this attempt alone
// is then past the allowance, the job fails at once. Otherwise it is for the
// ApplicationMaster to add up the tasks.
func (a *Attempt) Reject(record BadRecord) {
	if err := a.reject(record); err != nil {
		a.Fail(err)
	}
}

func (a *Attempt) reject(record BadRecord) error {
	r := &a.rejects
	r.mu.Lock()
	defer r.mu.Unlock()
	switch allowed := int64(a.Host.Job.GetMaxBadRecords()); {
	case allowed == 0:
		return Permanent(fmt.Errorf("%s (--max-bad-records N skips up to N)", record))
	case r.count == allowed:
		return Permanent(fmt.Errorf("%s (one more than --max-bad-records %d)", record, allowed))
	}
	if r.list == nil {
		file, err := a.Create(fmt.Sprintf("%s/stage%d-task%d.jsonl", mrpb.RejectedDir, a.ID.GetStage(), a.ID.GetTask()))
		if err != nil {
			return err
		}
		r.list = bufio.NewWriter(file)
	}
	r.count++
	a.Count(EngineGroup, BadRecords, 1)
	record.Cause, record.Record = rpc.Text(record.Cause, maxNoticeSize), record.Record[:min(len(record.Record), maxRejectedSize)]
	if record.File == "" {
		return json.NewEncoder(r.list).Encode(map[string]string{"stage": a.Stage.GetName(), "cause": record.Cause, "record": record.Record})
	}
	return json.NewEncoder(r.list).Encode(record)
}

func (a *Attempt) finishRejects(success *mrpb.Success) error {
	r := &a.rejects
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.list == nil {
		return nil
	}
	success.BadRecords = r.count
	return r.list.Flush()
}
