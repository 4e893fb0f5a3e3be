package mrjob

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"sync"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/seal"
	"github.com/heddle/heddle/internal/client/cli"
	"github.com/heddle/heddle/internal/client/submit"
	"github.com/heddle/heddle/internal/mr/input"
	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/multistore"
)

// A submission is a job on its way to a cluster. It implements [submit.Publisher].
type submission struct {
	Request
	job    *mrpb.Job
	stores *multistore.Stores
	paths  jobPaths
	// inputs lists the input files, once.
	inputs func() ([]storage.Info, error)
	// sideFiles are the originals of the side inputs.
	sideFiles []storage.Info
}

// Run is [submit.Run] for a job.
func Run(ctx context.Context, request Request) error {
	return submit.Run(ctx, request.common(), request.start)
}

// Submit checks a job, ships it and returns as soon as a cluster has accepted
// it. The caller must close the handle.
func Submit(ctx context.Context, request Request) (*submit.Handle, error) {
	return request.start(ctx, request.common())
}

func (r Request) common() submit.Request {
	return submit.Request{
		Options: r.Options.Options, Files: r.Files, NeedsCluster: r.AsHadoop, Display: r.Display, Stdout: r.Stdout, Result: r.Result,
	}
}

func (r Request) start(ctx context.Context, common submit.Request) (*submit.Handle, error) {
	if err := r.Options.check(); err != nil {
		return nil, err
	}
	to, err := submit.New(common)
	if err != nil {
		return nil, err
	}
	s := &submission{Request: r, job: r.Options.applyTo(r.Job)}
	to.Options.Embedded.FindGPUs = s.job.GetContainer().GetGpus() > 0 // A property may ask for them too.
	to.Options.Embedded.SkipSync = s.job.GetTuning().GetSkipSync()
	s.stores = multistore.New(os.Getenv).WithProperties(s.job.GetProperties())
	defer s.stores.Close()
	if s.paths, err = resolvePaths(ctx, s.stores, s.job, s.AsHadoop); err != nil {
		return nil, err
	}
	s.inputs = sync.OnceValues(func() ([]storage.Info, error) {
		return s.paths.list(ctx, s.stores, input.ListOptions{
			Recursive: s.job.GetRecursive(), SkipDirs: s.SkipDirs, Include: s.job.GetInclude(), Partitions: s.job.GetPartitions(),
		})
	})
	to.Result.Output = s.job.GetOutput()
	if err := to.SetDigest(s.work()); err != nil {
		return nil, err
	}
	removeSides, err := s.packSides(ctx, to)
	if err != nil {
		return nil, err
	}
	defer removeSides()
	return to.Submit(ctx, s)
}

func (s *submission) Output() (*multistore.Stores, storage.Path) { return s.stores, s.paths.output }
func (s *submission) Writer(id string) string                    { return s.job.Writer(id) }

func (s *submission) ChangesTable() bool { return s.job.GetAppend() || s.job.GetReplacePartitions() }

func (s *submission) Check(ctx context.Context) error {
	inputs, err := s.inputs()
	return errors.Join(err, s.checkOutput(ctx, inputs))
}

func (s *submission) Fingerprint(ctx context.Context, hash io.Writer) error {
	inputs, err := s.inputs()
	if err != nil {
		return errors.Join(err, s.checkOutput(ctx, nil))
	}
	job, err := s.encode()
	fmt.Fprintf(hash, "%q\n", job)
	for _, file := range inputs {
		fmt.Fprintf(hash, "%q %d %q\n", file.Path, file.Size, file.Version)
	}
	return err
}

func (s *submission) encode() ([]byte, error) {
	job, err := proto.MarshalOptions{Deterministic: true}.Marshal(s.job)
	if err != nil {
		return nil, cli.Usagef("the job's name and properties must be UTF-8: %w", err)
	}
	return job, nil
}

func (s *submission) Spec(ctx context.Context, target submit.Target) (*heddlev1.ApplicationSpec, error) {
	s.job.Nonce = rand.Text()[:8]
	s.job.Container = target.ContainerSize(s.job.GetContainer())
	inputs, _ := s.inputs() // Check has passed.
	if warning := scratchWarning(s.job, inputs, target.Nodes); warning != "" {
		target.Display.Warn(warning)
	}
	launch, err := s.launch(ctx, target)
	return &heddlev1.ApplicationSpec{
		Name: s.job.GetName(), Framework: submit.MapReduce, Master: launch, LargestContainer: s.job.GetContainer(),
	}, err
}

// storePaths name the stores whose settings go with the job.
func (s *submission) storePaths() []storage.Path {
	return append([]storage.Path{s.paths.output}, s.paths.inputs...)
}

// TemporaryKeys implements [submit.KeyHolder].
func (s *submission) TemporaryKeys(ctx context.Context) (multistore.TemporaryKeys, error) {
	return s.stores.TemporaryKeys(ctx, s.storePaths()...)
}

// launch ships all that the ApplicationMaster and its workers need.
func (s *submission) launch(ctx context.Context, target submit.Target) (*heddlev1.Launch, error) {
	forStores, err := s.stores.Environment(s.storePaths()...)
	if err != nil {
		return nil, err
	}
	launch := &heddlev1.Launch{Command: []string{"./" + mrpb.BinaryFile}, Environment: map[string]string{}}
	maps.Copy(launch.Environment, forStores)
	launch.Environment[mrpb.RoleVariable] = mrpb.RoleMaster

	encoded, err := s.encode()
	if err != nil {
		return nil, err
	}
	key, otherBytes := rand.Text(), proto.Size(launch)
	launch.Environment[mrpb.KeyVariable], encoded = key, seal.Seal([]byte(key), encoded)
	file := &heddlev1.File{Name: mrpb.JobFile}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		launch.Files, err = target.ShipFiles(ctx, otherBytes)
		return err
	})
	group.Go(func() error {
		return target.Client.Upload(ctx, file, io.NewSectionReader(bytes.NewReader(encoded), 0, int64(len(encoded))))
	})
	err = group.Wait()
	launch.Files = append(launch.Files, file)
	return launch, err
}

// work describes what a job's submit key stands for. It leaves out what a retry
// may change and still mean the same job: the executable, the data, and the
// options that only say where and how to run.
func (s *submission) work() string {
	job := s.job
	work := fmt.Appendf(nil, "%q %q %q %q %q %t %q %q %q %d",
		s.Job.GetName(), job.GetProgram(), job.GetArguments(), job.GetProperties(), job.GetInputs(), job.GetRecursive(), job.GetInclude(),
		job.GetOutput(), s.Options.Sides, job.GetMaxBadRecords())
	if job.Reducers != nil {
		work = fmt.Appendf(work, " reducers %d", job.GetReducers())
	}
	if job.GetAppend() || job.GetReplacePartitions() {
		work = fmt.Appendf(work, " table, appending %t", job.GetAppend())
	}
	if len(job.GetPartitions()) > 0 {
		work = fmt.Appendf(work, " partitions %q", job.GetPartitions())
	}
	for _, named := range job.GetNamedInputs() {
		work = fmt.Appendf(work, " input %q %q", named.GetName(), named.GetPaths())
	}
	return string(work)
}
