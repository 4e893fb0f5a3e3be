package task

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/commit"
)

// maxResultBytes leaves room in a message for the counters.
const maxResultBytes = 15 << 20

// outputFiles are what an attempt adds to the job's output.
type outputFiles struct {
	mu      sync.Mutex
	pending *commit.Attempt // nil until the first file
}

// PartName names one of so many part files, such that they sort by their numbers.
func PartName(number, parts int) string {
	return fmt.Sprintf("part-%0*d", max(5, len(strconv.Itoa(parts-1))), number)
}

// Create starts a part file or a side file of the job's output. Writes are not
// buffered, and closing it is optional.
func (a *Attempt) Create(name string) (io.WriteCloser, error) {
	pending, err := a.pendingFiles()
	if err != nil {
		return nil, err
	}
	file, err := pending.Create(a.ctx, name)
	if err != nil {
		return nil, a.ofOutput(err)
	}
	return outputFile{file, a}, nil
}

// AddTree copies the files below a local directory to the job's output.
func (a *Attempt) AddTree(dir string) error {
	pending, err := a.pendingFiles()
	if err != nil {
		return err
	}
	return a.ofOutput(pending.AddTree(a.ctx, dir))
}

func (a *Attempt) pendingFiles() (*commit.Attempt, error) {
	f := &a.files
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.pending == nil {
		output, err := a.output()
		if err != nil {
			return nil, err
		}
		f.pending = output.Attempt(a.ID.Name())
	}
	return f.pending, nil
}

func (a *Attempt) output() (*commit.Output, error) {
	dir, err := storage.Parse(a.Stage.GetOutput())
	if err != nil {
		return nil, err
	}
	return commit.New(a.Host.Stores, dir, a.Host.Job.Writer(a.Host.Application), CommitOptions(a.Host.Job))
}

// CommitOptions says how a job's output is published.
func CommitOptions(job *mrpb.Job) commit.Options {
	options := commit.Options{SkipSync: job.GetTuning().GetSkipSync()}
	switch {
	case job.GetOverwrite():
		options.Mode = commit.Overwrite
	case job.GetAppend():
		options.Mode = commit.Append
	case job.GetReplacePartitions():
		options.Mode = commit.ReplacePartitions
	}
	return options
}

// CommitFiles returns an attempt's files in the form that is published.
func CommitFiles(pending []*mrpb.PendingFile) []commit.File {
	files := make([]commit.File, len(pending))
	for i, f := range pending {
		files[i] = commit.File{Name: string(f.GetName()), Size: f.GetSize(), Handle: f.GetHandle()}
	}
	return files
}

// An outputFile that fails to take a write fails its attempt, so that a job
// that drops the error cannot publish a file with a hole.
type outputFile struct {
	io.WriteCloser
	attempt *Attempt
}

func (f outputFile) Write(p []byte) (int, error) {
	if err := f.attempt.Err(); err != nil {
		return 0, err
	}
	f.attempt.Progress()
	n, err := f.WriteCloser.Write(p)
	if err != nil {
		err = f.attempt.ofOutput(err)
		f.attempt.Fail(err)
	}
	return n, err
}

func (f outputFile) Close() error { return f.attempt.ofOutput(f.WriteCloser.Close()) }

func (a *Attempt) finishFiles(success *mrpb.Success) error {
	if a.files.pending == nil {
		return nil
	}
	files, err := a.files.pending.Finish()
	for _, file := range files {
		success.Files = append(success.Files, &mrpb.PendingFile{Name: []byte(file.Name), Size: file.Size, Handle: file.Handle})
		a.Count(EngineGroup, OutputBytes, file.Size)
	}
	if proto.Size(success) > maxResultBytes {
		return Permanent(fmt.Errorf("the names of the task's %d files are too long to report: use more tasks", len(files)))
	}
	return a.ofOutput(err)
}

func (f *outputFiles) abort(ctx context.Context) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.pending != nil {
		f.pending.Abort(ctx)
	}
}
