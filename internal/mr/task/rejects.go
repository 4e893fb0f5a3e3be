package task

import (
	"bufio"
	"encoding/json"
	"fmt"
	"sync"
	"unicode/utf8"

	"github.com/heddle/heddle/internal/base/clip"
	"github.com/heddle/heddle/internal/mr/mrpb"
)

// A BadRecord is one line of a list in [mrpb.RejectedDir].
type BadRecord struct {
	// File is empty for a record that was not read from one. The list then has
	// its stage in place of File and Offset.
	File   string `json:"file"`
	Offset int64  `json:"offset"`
	Cause  string `json:"cause"`
	Record string `json:"record"`
	// Base64 has the record's bytes if they are not UTF-8, which JSON would change.
	Base64 []byte `json:"base64,omitempty"`
	// Header is that of the CSV file, without which the record could not be read again.
	Header string `json:"header,omitempty"`
	// HeaderBase64 is to Header as Base64 is to Record.
	HeaderBase64 []byte `json:"header_base64,omitempty"`
}

func (r BadRecord) withExactBytes() BadRecord {
	if !utf8.ValidString(r.Record) {
		r.Base64 = []byte(r.Record)
	}
	if !utf8.ValidString(r.Header) {
		r.HeaderBase64 = []byte(r.Header)
	}
	return r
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
	return text + ": " + clip.Text(r.Cause, maxNoticeSize)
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
	record.Cause = clip.Text(record.Cause, maxNoticeSize)
	record = record.withExactBytes()
	if record.File == "" {
		return json.NewEncoder(r.list).Encode(struct {
			Cause  string `json:"cause"`
			Record string `json:"record"`
			Base64 []byte `json:"base64,omitempty"`
			Stage  string `json:"stage"`
		}{record.Cause, record.Record, record.Base64, a.Stage.GetName()})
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
