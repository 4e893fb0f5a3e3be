package submit

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/client/embedded"
	"github.com/heddle/heddle/internal/localcluster"
	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/commit"
)

// toEmbeddedOnce is toEmbedded, unless an embedded application has succeeded under the submit key.
func (s *Submission) toEmbeddedOnce(ctx context.Context) (*Handle, error) {
	if s.Options.SubmitKey == "" {
		return s.toEmbedded(ctx)
	}
	key, err := embedded.LockKey(ctx, s.Options.Embedded.WorkDir, s.Options.SubmitKey, s.Display)
	if err != nil {
		return nil, fmt.Errorf("take the submit key (see --work-dir): %w", err)
	}
	earlier, err := key.Holder()
	if err != nil {
		return nil, errors.Join(err, key.Release())
	}
	if earlier != nil {
		id, err := s.attach(ctx, earlier)
		if err := errors.Join(err, key.Release()); err != nil {
			return nil, err
		}
		return &Handle{id: id, display: s.Display, earlier: earlier}, nil
	}
	handle, err := s.toEmbedded(ctx)
	if err != nil {
		return nil, errors.Join(err, key.Release())
	}
	handle.key = key
	return handle, nil
}

func (s *Submission) toEmbedded(ctx context.Context) (*Handle, error) {
	if publisher, ok := s.app.(Publisher); ok {
		return s.resumeOrStart(ctx, publisher)
	}
	// The same command may rightly be given twice, so each run gets a workspace of its own, and is never resumed.
	s.Options.Embedded.SkipSync = true
	run, err := embedded.Open(ctx, s.Options.Embedded, sha256.Sum256([]byte(rand.Text())), s.Display)
	if err != nil {
		return nil, err
	}
	id, err := s.start(ctx, run)
	return s.handleOf(run, id, err)
}

func (s *Submission) resumeOrStart(ctx context.Context, publisher Publisher) (*Handle, error) {
	fingerprint, err := s.fingerprint(ctx, publisher)
	if err != nil {
		return nil, err
	}
	stores, output := publisher.Output()
	if output.Scheme() != storage.File || publisher.ChangesTable() {
		// Such output may outlast this machine's power failure, so the decision to publish it must too.
		s.Options.Embedded.SkipSync = false
	}
	run, err := embedded.Open(ctx, s.Options.Embedded, fingerprint, s.Display)
	if errors.Is(err, localcluster.ErrBusy) {
		return nil, fmt.Errorf("the same job, with the output %s, is running already: %w", output, err)
	} else if err != nil {
		return nil, err
	}
	id, err := run.Resume(ctx, func() bool {
		return errors.Is(commit.CheckVacant(ctx, stores, output, commit.Create), commit.ErrExists)
	})
	if id != "" || err != nil {
		return s.handleOf(run, id, err)
	}
	if err = publisher.Check(ctx); err == nil {
		id, err = s.start(ctx, run)
	}
	if err == nil {
		err = run.SetOutput(id, output, publisher.Writer(id))
	}
	if err == nil && publisher.ChangesTable() {
		err = run.Sync() // Any other job can safely start over, but this one might add its files twice.
	}
	return s.handleOf(run, id, err)
}

// fingerprint adds the options and the shipped files to the application's own.
func (s *Submission) fingerprint(ctx context.Context, publisher Publisher) (sum [sha256.Size]byte, _ error) {
	o, hash := &s.Options, sha256.New()
	if err := publisher.Fingerprint(ctx, hash); err != nil {
		return sum, err
	}
	fmt.Fprintf(hash, "%d %d %d %d\n", o.Embedded.NodeMemory, o.Embedded.NodeCPUs, o.MasterMemory, o.Timeout)
	for _, file := range s.files {
		digest, _, err := quickDigest(file.Path)
		if err != nil {
			return sum, err
		}
		fmt.Fprintf(hash, "%q %t %d %s\n", file.Name, file.Executable, file.Archive, digest)
	}
	return [sha256.Size]byte(hash.Sum(nil)), nil
}

// start starts the cluster, and submits to it.
func (s *Submission) start(ctx context.Context, run *embedded.Run) (id string, _ error) {
	if err := run.Start(ctx); err != nil {
		return "", err
	}
	ctx, cancel := run.Cluster.Bind(ctx)
	defer cancel()
	if label := s.Options.NodeLabel; label != "" {
		// The only node stands for any that the job would choose on a cluster.
		if err := run.Cluster.Label(ctx, label); err != nil {
			return "", err
		}
	}
	nodes, err := run.Cluster.Client().Nodes(ctx)
	if err != nil {
		return "", err
	}
	s.Display.Note(fmt.Sprintf("Running on an embedded cluster of %s in %s", units.Describe(nodes[0].GetCapacity()), run.WorkDir))
	return s.send(ctx, Target{Submission: s, Client: run.Cluster.Client(), Nodes: nodes, embedded: run.Cluster})
}

// handleOf gives a run to a handle, or closes it if its submission failed.
func (s *Submission) handleOf(run *embedded.Run, id string, err error) (*Handle, error) {
	if err == nil {
		err = run.Cluster.Announce(id)
	}
	if err != nil {
		defer s.dropTokens()
		return nil, errors.Join(err, run.Close(false))
	}
	handle := Attach(run.Cluster.Client(), id, s.Display, s.Options.LeaderTimeout)
	handle.embedded, handle.tokens = run, s.tokens
	return handle, nil
}
