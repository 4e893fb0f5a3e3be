package submit

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/client/cli"
	"github.com/heddle/heddle/internal/localcluster"
	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/commit"
	"github.com/heddle/heddle/internal/storage/multistore"
)

const (
	// largeFile is the size from which a file is known by its time, not its content.
	largeFile   = 4 * units.MiB
	noteVersion = 1
	// discardPatience keeps a store that is down from holding up an unrelated job.
	discardPatience = 30 * time.Second
)

// An embeddedRun is the cluster that one job has to itself.
type embeddedRun struct {
	workDir   string
	workspace *localcluster.Workspace
	cluster   *localcluster.Embedded
}

// A runNote says which application a workspace holds, and where it writes.
type runNote struct {
	Version     int          `json:"version"`
	Application string       `json:"application"`
	Output      storage.Path `json:"output"`
	Writer      string       `json:"writer"`
}

func readNote(workspace *localcluster.Workspace) (note runNote, ok bool) {
	err := json.Unmarshal(workspace.Note(), &note)
	return note, err == nil && note.Version == noteVersion
}

func (s *submission) toEmbedded(ctx context.Context) (*Handle, error) {
	inputs, err := s.listInputs(ctx)
	if err != nil {
		return nil, errors.Join(err, s.checkOutput(ctx, nil))
	}
	fingerprint, err := s.fingerprint(inputs)
	if err != nil {
		return nil, err
	}
	run, err := s.openRun(ctx, fingerprint)
	if errors.Is(err, localcluster.ErrBusy) {
		return nil, fmt.Errorf("the same job, with the output %s, is running already: %w", s.paths.output, err)
	} else if err != nil {
		return nil, err
	}
	id, err := s.resume(ctx, run)
	if err == nil && id == "" {
		id, err = s.startAfresh(ctx, run, inputs)
	}
	return s.handleOf(run, id, err)
}

// openRun takes a workspace, and sweeps up the crashed runs beside it.
func (s *submission) openRun(ctx context.Context, fingerprint [sha256.Size]byte) (_ *embeddedRun, err error) {
	run := &embeddedRun{workDir: s.Options.WorkDir}
	if run.workDir == "" {
		if run.workDir, err = localcluster.DefaultWorkDir(); err != nil {
			return nil, err
		}
	}
	run.workspace, err = localcluster.OpenWorkspace(ctx, run.workDir, fingerprint)
	if errors.Is(err, localcluster.ErrBusy) {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("use the work folder %s (see --work-dir): %w", run.workDir, err)
	}
	if err := sweep(ctx, run.workDir); err != nil {
		s.Display.Warn(fmt.Sprintf("could not sweep up after an earlier run: %v", err))
	}
	return run, nil
}

// handleOf hands a run over to a handle, or closes it if its submission failed.
func (s *submission) handleOf(run *embeddedRun, id string, err error) (*Handle, error) {
	if err == nil {
		err = run.cluster.Announce(id)
	}
	if err != nil {
		return nil, errors.Join(err, run.close(false))
	}
	handle := Attach(run.cluster.Client(), id, s.Display, s.Options.Patience)
	handle.embedded = run
	return handle, nil
}

// fingerprint is the same for two runs only if one may finish the other's work.
func (s *submission) fingerprint(inputs []storage.Info) (sum [sha256.Size]byte, _ error) {
	job, err := proto.MarshalOptions{Deterministic: true}.Marshal(s.job)
	if err != nil {
		return sum, cli.Usagef("the job's name and properties must be UTF-8: %w", err)
	}
	o, hash := &s.Options, sha256.New()
	fmt.Fprintf(hash, "%q %q %d %d %d %d\n", job, s.Environment, o.NodeMemory, o.NodeCPUs, o.MasterMemory, o.Timeout)
	for _, file := range s.files {
		digest, _, err := quickDigest(file.Path)
		if err != nil {
			return sum, err
		}
		fmt.Fprintf(hash, "%q %t %d %s\n", file.Name, file.Executable, file.Archive, digest)
	}
	for _, file := range inputs {
		fmt.Fprintf(hash, "%q %d %q\n", file.Path, file.Size, file.Version)
	}
	return [sha256.Size]byte(hash.Sum(nil)), nil
}

// quickDigest stands for a file's content. A large file, such as the job's
// executable, would take longer to read than a small job takes to run.
func quickDigest(path string) (digest string, size int64, _ error) {
	info, err := statShipped(path)
	if err != nil {
		return "", 0, err
	}
	content := fmt.Appendf(nil, "%q %d %d", path, info.Size(), info.ModTime().UnixNano())
	if info.Size() < int64(largeFile) {
		if content, err = os.ReadFile(path); err != nil {
			return "", 0, fmt.Errorf("ship a file: %w", err)
		}
	}
	return fmt.Sprintf("%x", sha256.Sum256(content)), info.Size(), nil
}

// resume returns the application that a crash left in the workspace, if it is
// worth finishing. Otherwise it leaves the workspace empty.
func (s *submission) resume(ctx context.Context, run *embeddedRun) (id string, _ error) {
	if note, ok := readNote(run.workspace); ok {
		app, err := s.revive(ctx, run, note.Application)
		switch {
		case ctx.Err() != nil:
			return "", context.Cause(ctx)
		case err != nil:
			s.Display.Warn(fmt.Sprintf("starting over, since the run that crashed cannot be resumed: %v", err))
		case !ended(app), succeeded(app) && errors.Is(commit.CheckVacant(ctx, s.stores, s.paths.output, commit.Create), commit.ErrExists):
			s.Display.Note(fmt.Sprintf("Resuming %s, which crashed, on an embedded cluster in %s", app.GetId(), run.workDir))
			return app.GetId(), nil
		}
	}
	if err := errors.Join(run.stop(), discard(ctx, run.workspace)); err != nil {
		return "", err
	}
	return "", run.workspace.Clear()
}

func (s *submission) revive(ctx context.Context, run *embeddedRun, id string) (_ *heddlev1.Application, err error) {
	if run.cluster, err = localcluster.StartEmbedded(ctx, run.workspace, s.Options.NodeMemory, s.Options.NodeCPUs); err != nil {
		return nil, err
	}
	return run.cluster.Client().Application(ctx, id)
}

func (s *submission) startAfresh(ctx context.Context, run *embeddedRun, inputs []storage.Info) (id string, err error) {
	if err := s.checkOutput(ctx, inputs); err != nil {
		return "", err
	}
	id, err = s.startCluster(ctx, run, s.sender(inputs))
	if err != nil {
		return "", err
	}
	note, err := json.Marshal(runNote{Version: noteVersion, Application: id, Output: s.paths.output, Writer: s.job.Writer(id)})
	if err != nil {
		return "", err
	}
	return id, run.workspace.SetNote(note)
}

func (s *submission) startCluster(ctx context.Context, run *embeddedRun, send sender) (id string, err error) {
	if run.cluster, err = localcluster.StartEmbedded(ctx, run.workspace, s.Options.NodeMemory, s.Options.NodeCPUs); err != nil {
		return "", err
	}
	ctx, cancel := run.cluster.Bind(ctx)
	defer cancel()
	client := run.cluster.Client()
	if label := s.Options.NodeLabel; label != "" {
		// The only node stands for any that the job would choose on a cluster.
		if err := run.cluster.Label(ctx, label); err != nil {
			return "", err
		}
	}
	nodes, err := client.Nodes(ctx)
	if err != nil {
		return "", err
	}
	s.Display.Note(fmt.Sprintf("Running on an embedded cluster of %s in %s", units.Describe(nodes[0].GetCapacity()), run.workDir))
	return send(ctx, client, nodes, run.ship)
}

// ship links the job's executable, which cannot be written to while it runs. Other
// files are copied: a task could change the user's own through a link, and the
// node checks an archive against its true digest.
func (r *embeddedRun) ship(ctx context.Context, path string, file *heddlev1.File) (err error) {
	if file.GetName() != mrpb.BinaryFile {
		return upload(ctx, r.cluster.Client(), path, file)
	}
	if file.Digest, file.Size, err = quickDigest(path); err != nil {
		return err
	}
	if path, err = filepath.EvalSymlinks(path); err != nil {
		return fmt.Errorf("ship a file: %w", err)
	}
	return r.cluster.Link(path, file.GetDigest())
}

// keepLogs saves a job's logs from the end of its cluster.
func (r *embeddedRun) keepLogs(ctx context.Context, app *heddlev1.Application) error {
	history, err := HistoryIn(r.workDir)
	if err != nil {
		return err
	}
	return history.keep(ctx, r.cluster.Client(), app)
}

// logFlags lead "heddle app logs" to the run.
func (r *embeddedRun) logFlags() string {
	if standard, _ := localcluster.DefaultWorkDir(); r.workDir == standard {
		return "--local"
	}
	return "--local --work-dir " + cli.ShellWord(r.workDir)
}

func (r *embeddedRun) stop() error {
	if r.cluster == nil {
		return nil
	}
	cluster := r.cluster
	r.cluster = nil
	return cluster.Stop()
}

// close removes every trace of the run. A job that has settled has cleaned up
// beside its output already.
func (r *embeddedRun) close(settled bool) error {
	err := r.stop()
	if !settled {
		err = errors.Join(err, discard(context.Background(), r.workspace))
	}
	return errors.Join(err, r.workspace.Remove())
}

// sweep removes what the crashed runs of other jobs left behind.
func sweep(ctx context.Context, workDir string) error {
	abandoned, err := localcluster.Abandoned(workDir)
	for _, workspace := range abandoned {
		// The workspace goes in any case, or a lasting fault would be reported for ever.
		err = errors.Join(err, discard(ctx, workspace), workspace.Remove())
	}
	return err
}

// discard undoes what the job in a workspace has done outside it.
func discard(ctx context.Context, workspace *localcluster.Workspace) error {
	if err := workspace.StopContainers(); err != nil {
		return err
	}
	note, ok := readNote(workspace)
	if !ok {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, discardPatience)
	defer cancel()
	stores := multistore.New(os.Getenv)
	defer stores.Close()
	output, err := commit.New(stores, note.Output, note.Writer, commit.Options{})
	if err != nil {
		return err
	}
	return output.Discard(ctx)
}
