// Package submit takes an application of any framework to a cluster, or starts an
// embedded one for it, and follows it to its end.
//
// A framework's client implements [Application], and calls [New] and [Submission.Submit].
// A command does that within [Run], which handles signals and waits.
package submit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/retry"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/client/cli"
	"github.com/heddle/heddle/internal/client/display"
	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/multistore"
)

// submitGrace is how long an interrupted submission may still take to be
// answered, so that there is an id to kill.
const submitGrace = 3 * time.Second

var errMaybeSubmitted = errors.New("the job may or may not have been submitted, which 'heddle app list' will tell")

// An Application is the part of a submission that only its framework knows.
type Application interface {
	// Spec ships the files, and returns the name, framework, ApplicationMaster and largest container.
	Spec(ctx context.Context, target Target) (*heddlev1.ApplicationSpec, error)
}

// A Publisher is an application that commits an output folder. Only such a one is resumed after an embedded cluster's crash.
type Publisher interface {
	Application
	// Check refuses inputs and an output with which the application cannot succeed.
	Check(ctx context.Context) error
	// Fingerprint writes the same for two applications only if one may finish the other's work.
	Fingerprint(ctx context.Context, hash io.Writer) error
	Output() (*multistore.Stores, storage.Path)
	// ChangesTable reports whether the output is one that other jobs write too.
	ChangesTable() bool
	// Writer is the name under which the application with this id stages its output.
	Writer(id string) string
}

// A Request is what a submission needs, whatever its framework.
type Request struct {
	Options Options
	// Files appear in the working directory of every container.
	Files []File
	// NeedsCluster says that only Options.Local runs embedded.
	NeedsCluster bool
	// Display tells the user about the application. If nil, nothing does.
	Display display.Display
	// Stdout gets the id of a detached application. If nil, it is standard output.
	Stdout io.Writer
	// Result, if set, is told what becomes of the application.
	Result *Result
}

func (r *Request) setDefaults() {
	r.Display = cmp.Or(r.Display, display.NewPlain(io.Discard, true))
	r.Stdout, r.Result = cmp.Or[io.Writer](r.Stdout, os.Stdout), cmp.Or(r.Result, new(Result))
}

// A Submission is a request on its way to a cluster.
type Submission struct {
	Request
	app Application
	// cluster is a client file, or empty for an embedded cluster.
	cluster string
	// files start with the executable.
	files []File
	// digest stands for the work, if it has a submit key.
	digest []byte
	// shippedKeys are the temporary keys that went with the application.
	shippedKeys []byte
	tokens      *multistore.Delegation
}

// New checks a request, and chooses its cluster.
func New(request Request) (_ *Submission, err error) {
	if err := request.Options.Check(); err != nil {
		return nil, err
	}
	request.setDefaults()
	s := &Submission{Request: request}
	if s.cluster, err = request.clientFile(); err != nil {
		return nil, err
	}
	s.Options.Embedded.FindGPUs = s.Options.GPUs > 0
	executable, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("find this program's file: %w", err)
	}
	s.files = append([]File{{Name: mrpb.BinaryFile, Path: executable, Executable: true}}, request.Files...)
	return s, nil
}

// AddFile ships one more file, which the submit key's digest leaves out.
func (s *Submission) AddFile(file File) { s.files = append(s.files, file) }

// Submit returns as soon as a cluster has accepted the application. The caller must close the handle.
func (s *Submission) Submit(ctx context.Context, app Application) (*Handle, error) {
	s.app = app
	handle, err := s.handOver(ctx)
	if err == nil {
		s.renewKeys(ctx, handle)
	}
	return handle, err
}

func (s *Submission) handOver(ctx context.Context) (*Handle, error) {
	if s.cluster == "" {
		return s.toEmbeddedOnce(ctx)
	}
	client, err := cli.Dial(s.cluster)
	if err != nil {
		return nil, err
	}
	id, err := s.toCluster(ctx, client)
	if err != nil {
		return nil, errors.Join(err, client.Close())
	}
	handle := Attach(client, id, s.Display, s.Options.LeaderTimeout)
	handle.tokens = s.tokens
	return handle, nil
}

func (s *Submission) toCluster(ctx context.Context, client *api.Client) (id string, _ error) {
	s.Display.Note("Running on the cluster of " + s.cluster)
	// A new executable is hashed while the cluster is reached and the inputs are listed.
	path := cmp.Or(s.Options.Binary, s.files[0].Path)
	binary := sync.OnceValues(func() (*hashedFile, error) { return openHashed(path, true) })
	go func() { _, _ = binary() }()
	defer func() {
		if file, err := binary(); err == nil {
			_ = file.Close() // It was only read.
		}
	}()
	// This comes before the checks, which an application that has succeeded would fail.
	if id, err := s.findByKey(ctx, client); id != "" || err != nil {
		return id, err
	}
	if publisher, ok := s.app.(Publisher); ok {
		if err := publisher.Check(ctx); err != nil {
			return "", err
		}
	}
	nodes, err := Ask(ctx, s.Display, s.Options.LeaderTimeout, client.Nodes)
	if err != nil {
		return "", err
	}
	if err := s.checkBinary(nodes); err != nil {
		return "", err
	}
	return s.send(ctx, Target{Submission: s, Client: client, Nodes: nodes, binary: binary})
}

// clientFile is empty if the job is to run embedded.
func (r *Request) clientFile() (path string, err error) {
	if !r.Options.Local {
		path, err = cli.FindClientFile(r.Options.Cluster)
	}
	switch {
	case errors.Is(err, cli.ErrNoClientFile) && r.NeedsCluster:
		return "", fmt.Errorf("%w, or give --local to run on this machine", err)
	case err != nil && !errors.Is(err, cli.ErrNoClientFile):
		return "", err
	case path == "" && r.Options.Detach:
		return "", cli.Usagef("--detach needs a cluster, since the embedded one ends with this command: give --cluster FILE")
	default:
		return path, nil
	}
}

// send ships the application's files, and submits it.
func (s *Submission) send(ctx context.Context, target Target) (id string, _ error) {
	s.noteKeys(ctx)
	shipping, shipped := s.whileLeaderExists(ctx, target.Client)
	spec, err := s.app.Spec(shipping, target)
	if err = cmp.Or(shipped(), err); ctx.Err() != nil {
		return "", context.Cause(ctx)
	} else if err != nil {
		return "", err
	}
	if err := s.delegate(ctx, target, spec.GetMaster()); err != nil {
		return "", err
	}
	return s.submit(ctx, target.Client, spec)
}

// submit completes spec from the options, and submits it.
func (s *Submission) submit(ctx context.Context, client *api.Client, spec *heddlev1.ApplicationSpec) (id string, _ error) {
	o := &s.Options
	spec.Queue, spec.Priority, spec.NodeLabel = o.Queue, o.Priority, o.NodeLabel
	spec.MaxAttempts, spec.SubmitKey, spec.SubmitDigest = o.MasterAttempts, o.SubmitKey, s.digest
	// An ApplicationMaster mostly waits, and any share of a CPU would cost a worker a whole one.
	spec.MasterResources = units.Resources(o.masterMemory(), 0)
	if o.Timeout > 0 {
		spec.Timeout = durationpb.New(o.Timeout)
	}

	graceful, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(submitGrace, cancel) })()
	response, err := AskWith(graceful, s.Display, cmp.Or(o.LeaderTimeout, runningTimeout), client.Submit, spec)
	switch {
	case errors.Is(err, api.ErrNoLeader) || errors.Is(err, context.Canceled):
		return "", cli.WithCode(cli.ExitUnknown, errors.Join(fmt.Errorf("%w: %w", errMaybeSubmitted, err), s.tokens.Close(multistore.None)))
	case err != nil:
		s.dropTokens()
		return "", fmt.Errorf("the job was refused: %w", err)
	case response.GetAttached():
		s.dropTokens()
		return s.attach(ctx, response.GetApplication())
	}
	id = response.GetApplication().GetId()
	s.Display.Note(fmt.Sprintf("Submitted %s (%s), with tasks of %s", id, spec.GetName(), units.Describe(spec.GetLargestContainer())))
	return id, nil
}

// whileLeaderExists returns a context that ends if the cluster stays without a leader.
// It is for uploads, which may rightly take any time. stop says if that happened.
func (s *Submission) whileLeaderExists(ctx context.Context, client *api.Client) (_ context.Context, stop func() error) {
	ctx, cancel := context.WithCancel(ctx)
	lost := make(chan error, 1)
	go func() {
		defer cancel()
		defer close(lost)
		for first := true; retry.Sleep(ctx, slowAnswer) == nil; first = false {
			if first {
				s.Display.Note("Shipping the job's files")
			}
			if _, err := Ask(ctx, s.Display, s.Options.LeaderTimeout, client.Cluster); errors.Is(err, api.ErrNoLeader) {
				lost <- err
				return
			}
		}
	}()
	return ctx, func() error {
		cancel()
		return <-lost
	}
}
