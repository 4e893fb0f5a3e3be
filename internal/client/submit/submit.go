package submit

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/seal"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/client/cli"
	"github.com/heddle/heddle/internal/mr/input"
	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/multistore"
)

const framework = "mapreduce"

// submitGrace is how long an interrupted submission may still take to be
// answered, so that there is an id to kill.
const submitGrace = 3 * time.Second

var errMaybeSubmitted = errors.New("the job may or may not have been submitted, which 'heddle app list' will tell")

// A submission is a request on its way to a cluster.
type submission struct {
	Request
	job    *mrpb.Job
	stores *multistore.Stores
	paths  jobPaths
	// files are the job's executable and then those of the request.
	files []File
	// sideFiles are the originals of the side inputs.
	sideFiles []storage.Info
	// digest stands for the work, if it has a submit key.
	digest []byte
}

// Submit checks a job, ships it and returns as soon as a cluster has accepted
// it. The caller must close the handle.
func Submit(ctx context.Context, request Request) (*Handle, error) {
	if err := request.Options.check(); err != nil {
		return nil, err
	}
	if request.Display == nil {
		request.Display = silent{}
	}
	clientFile, err := request.clientFile()
	if err != nil {
		return nil, err
	}
	executable, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("find this program's file: %w", err)
	}
	job := request.Options.applyTo(request.Job)
	s := &submission{
		Request: request,
		job:     job,
		stores:  multistore.New(os.Getenv).WithProperties(job.GetProperties()),
		files:   append([]File{{Name: mrpb.BinaryFile, Path: executable, Executable: true}}, request.Files...),
	}
	defer s.stores.Close()
	if s.paths, err = resolvePaths(ctx, s.stores, s.job, s.AsHadoop); err != nil {
		return nil, err
	}
	if request.Result != nil {
		request.Result.output = s.job.GetOutput()
	}
	if err := s.digestJob(); err != nil {
		return nil, err
	}
	removeSides, err := s.packSides(ctx)
	if err != nil {
		return nil, err
	}
	defer removeSides()
	if clientFile == "" {
		return s.withLocalKey(ctx, s.toEmbedded)
	}
	client, err := cli.Dial(clientFile)
	if err != nil {
		return nil, err
	}
	id, err := s.toCluster(ctx, client, clientFile)
	if err != nil {
		return nil, errors.Join(err, client.Close())
	}
	return Attach(client, id, s.Display, s.Options.Patience), nil
}

// clientFile is empty if the job is to run embedded.
func (r *Request) clientFile() (path string, err error) {
	if !r.Options.Local {
		path, err = cli.FindClientFile(r.Options.Cluster)
	}
	switch {
	case errors.Is(err, cli.ErrNoClientFile) && r.AsHadoop:
		return "", fmt.Errorf("%w, or give --local to run on this machine", err)
	case err != nil && !errors.Is(err, cli.ErrNoClientFile):
		return "", err
	case path == "" && r.Options.Detach:
		return "", cli.Usagef("--detach needs a cluster, since the embedded one ends with this command: give --cluster FILE")
	default:
		return path, nil
	}
}

func (s *submission) toCluster(ctx context.Context, client *api.Client, clientFile string) (id string, _ error) {
	if id, err := s.approach(ctx, client, clientFile); id != "" || err != nil {
		return id, err
	}
	inputs, err := s.listInputs(ctx)
	if err := errors.Join(err, s.checkOutput(ctx, inputs)); err != nil {
		return "", err
	}
	return s.sendToCluster(ctx, client, s.sender(inputs))
}

// A sender ships and submits an application.
type sender func(ctx context.Context, client *api.Client, nodes []*heddlev1.Node, ship shipper) (id string, _ error)

func (s *submission) sender(inputs []storage.Info) sender {
	return func(ctx context.Context, client *api.Client, nodes []*heddlev1.Node, ship shipper) (string, error) {
		return s.send(ctx, client, nodes, inputs, ship)
	}
}

func (s *submission) sendToCluster(ctx context.Context, client *api.Client, send sender) (id string, _ error) {
	nodes, err := Ask(ctx, s.Display, s.Options.Patience, client.Nodes)
	if err != nil {
		return "", err
	}
	if err := s.chooseBinary(nodes); err != nil {
		return "", err
	}
	return send(ctx, client, nodes, func(ctx context.Context, path string, file *heddlev1.File) error {
		return upload(ctx, client, path, file)
	})
}

func (s *submission) listInputs(ctx context.Context) ([]storage.Info, error) {
	return s.paths.list(ctx, s.stores, input.ListOptions{
		Recursive: s.job.GetRecursive(), SkipDirs: s.SkipDirs, Include: s.job.GetInclude(), Partitions: s.job.GetPartitions(),
	})
}

// A shipper puts the local file at path in the cluster store, and completes its description.
type shipper func(ctx context.Context, path string, file *heddlev1.File) error

func (s *submission) send(
	ctx context.Context, client *api.Client, nodes []*heddlev1.Node, inputs []storage.Info, ship shipper,
) (id string, _ error) {
	s.job.Nonce = rand.Text()[:8]
	s.job.Container = containerSize(s.job.GetContainer(), s.Options.masterMemory(), s.Options.eligible(nodes))
	if warning := scratchWarning(s.job, inputs, nodes); warning != "" {
		s.Display.Warn(warning)
	}
	shipping, shipped := s.whileLed(ctx, client)
	launch, err := s.launch(shipping, client, ship)
	if err = cmp.Or(shipped(), err); ctx.Err() != nil {
		return "", context.Cause(ctx)
	} else if err != nil {
		return "", err
	}
	return s.submit(ctx, client,
		&heddlev1.ApplicationSpec{Name: s.job.GetName(), Framework: framework, Master: launch, LargestContainer: s.job.GetContainer()})
}

// submit completes spec from the options, and submits it.
func (s *submission) submit(ctx context.Context, client *api.Client, spec *heddlev1.ApplicationSpec) (id string, _ error) {
	o := &s.Options
	spec.Queue, spec.Priority, spec.NodeLabel = o.Queue, o.Priority, o.NodeLabel
	spec.MaxAttempts, spec.SubmitKey, spec.SubmitDigest = o.MasterAttempts, o.SubmitKey, s.digest
	// An ApplicationMaster mostly waits, and any share of a CPU would cost a worker a whole one.
	spec.MasterResources = units.Resources(o.masterMemory(), 0)
	if o.Timeout > 0 {
		spec.Timeout = durationpb.New(o.Timeout)
	}

	lingering, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(submitGrace, cancel) })()
	response, err := Ask(lingering, s.Display, cmp.Or(o.Patience, runningPatience),
		func(ctx context.Context) (*heddlev1.SubmitResponse, error) {
			return client.Submit(ctx, spec)
		})
	switch {
	case errors.Is(err, api.ErrNoLeader) || errors.Is(err, context.Canceled):
		return "", cli.WithCode(cli.ExitUnknown, fmt.Errorf("%w: %w", errMaybeSubmitted, err))
	case err != nil:
		return "", fmt.Errorf("the job was refused: %w", err)
	case response.GetAttached():
		return s.attach(ctx, response.GetApplication())
	}
	id = response.GetApplication().GetId()
	s.Display.Note(fmt.Sprintf("Submitted %s (%s), with tasks of %s", id, spec.GetName(), units.Describe(spec.GetLargestContainer())))
	return id, nil
}

// whileLed returns a context that ends if the cluster stays without a leader.
// It is for uploads, which may rightly take any time. stop says if that happened.
func (s *submission) whileLed(ctx context.Context, client *api.Client) (_ context.Context, stop func() error) {
	ctx, cancel := context.WithCancel(ctx)
	lost := make(chan error, 1)
	go func() {
		defer cancel()
		defer close(lost)
		for first := true; ; first = false {
			select {
			case <-time.After(slowAnswer):
			case <-ctx.Done():
				return
			}
			if first {
				s.Display.Note("Shipping the job's files")
			}
			if _, err := Ask(ctx, s.Display, s.Options.Patience, client.Cluster); errors.Is(err, api.ErrNoLeader) {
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

// launch ships all that the ApplicationMaster and its workers need.
func (s *submission) launch(ctx context.Context, client *api.Client, ship shipper) (*heddlev1.Launch, error) {
	forStores, err := s.stores.Environment(append([]storage.Path{s.paths.output}, s.paths.inputs...)...)
	if err != nil {
		return nil, err
	}
	launch := &heddlev1.Launch{Command: []string{"./" + mrpb.BinaryFile}, Environment: map[string]string{}}
	maps.Copy(launch.Environment, forStores)
	maps.Copy(launch.Environment, s.Environment)
	launch.Environment[mrpb.RoleVariable] = mrpb.RoleMaster

	if launch.Files, err = s.shipFiles(ctx, ship, proto.Size(launch)); err != nil {
		return nil, err
	}
	encoded, err := proto.Marshal(s.job)
	if err != nil {
		return nil, cli.Usagef("the job's name and properties must be UTF-8: %w", err)
	}
	key := rand.Text()
	launch.Environment[mrpb.KeyVariable], encoded = key, seal.Seal([]byte(key), encoded)
	file := &heddlev1.File{Name: mrpb.JobFile}
	launch.Files = append(launch.Files, file)
	return launch, client.Upload(ctx, file, io.NewSectionReader(bytes.NewReader(encoded), 0, int64(len(encoded))))
}

// shipFiles first refuses more files than a submission can name, beside so many other bytes.
func (s *submission) shipFiles(ctx context.Context, ship shipper, otherBytes int) (files []*heddlev1.File, _ error) {
	size := specSize(otherBytes)
	for _, local := range s.files {
		if err := size.add(local.Name); err != nil {
			return nil, err
		}
	}
	for _, local := range s.files {
		file := &heddlev1.File{Name: local.Name, Executable: local.Executable, Archive: local.Archive}
		if err := ship(ctx, local.Path, file); err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	return files, nil
}

func upload(ctx context.Context, client *api.Client, path string, file *heddlev1.File) error {
	info, err := statShipped(path)
	if err != nil {
		return err
	}
	content, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("ship a file: %w", err)
	}
	defer content.Close()
	memo := memoFor(content, time.Now())
	file.Digest = memo.recall()
	if err := client.Upload(ctx, file, io.NewSectionReader(content, 0, info.Size())); err != nil {
		return err
	}
	memo.note(file.GetDigest())
	return nil
}

func statShipped(path string) (os.FileInfo, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, fmt.Errorf("ship a file: %w", err)
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("ship %s: it is not a regular file", path)
	}
	return info, nil
}
