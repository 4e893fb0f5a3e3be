package checkup

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"regexp"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/version"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/cluster/storelayout"
	"github.com/heddle/heddle/internal/storage"
)

// StoreTimeout bounds each use of the store, whose client makes retries of its own.
const StoreTimeout = 30 * time.Second

const (
	markFile = "mark"

	storeFix = "Give every service the same store, and an environment that can read, write and remove there."
)

// A ClusterStore is the cluster store as one service sees it.
type ClusterStore struct {
	storage.Store
	Root storage.Path
}

// A Probe is a folder in the cluster store, which shows who shares the store
// with its maker.
type Probe struct {
	Name  string
	store ClusterStore
}

func (s ClusterStore) mark(ctx context.Context, dir storage.Path) error {
	if err := storage.MkdirAll(ctx, s, dir); err != nil {
		return err
	}
	return storage.WriteFile(ctx, s, dir.Join(markFile), []byte("heddle doctor was here\n"))
}

// NewProbe makes a probe. After a failure its name is empty, and it does nothing.
func (s ClusterStore) NewProbe(ctx context.Context, subject string) (Probe, *heddlev1.Finding) {
	ctx, cancel := context.WithTimeout(ctx, StoreTimeout)
	defer cancel()
	p := Probe{Name: rand.Text(), store: s}
	if err := s.mark(ctx, p.dir()); err != nil {
		return Probe{}, Store.Fail(subject, "it cannot write to the store: "+err.Error(), storeFix)
	}
	return p, Store.Pass(subject)
}

func (p Probe) dir() storage.Path { return p.store.Root.Join(storelayout.ProbePrefix + p.Name) }

// Remove removes the probe, with what others have added, and finds fault if it cannot.
func (p Probe) Remove(ctx context.Context, subject string) *heddlev1.Finding {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), StoreTimeout)
	defer cancel()
	if p.Name != "" {
		if err := p.store.RemoveAll(ctx, p.dir()); err != nil {
			return Store.Fail(subject, "it cannot remove what was written to the store: "+err.Error(), storeFix)
		}
	}
	return nil
}

// answerProbe reads another's probe, and adds to it.
func (s ClusterStore) answerProbe(ctx context.Context, subject, name string) *heddlev1.Finding {
	ctx, cancel := context.WithTimeout(ctx, StoreTimeout)
	defer cancel()
	if !regexp.MustCompile(`^\w{1,64}$`).MatchString(name) { // It becomes a path.
		return Store.Fail(subject, fmt.Sprintf("%.80q is not the name of a probe", name), "")
	}
	dir := Probe{Name: name, store: s}.dir()
	switch _, err := storage.ReadFile(ctx, s, dir.Join(markFile)); {
	case errors.Is(err, fs.ErrNotExist):
		return Store.Fail(subject, fmt.Sprintf("it does not see, in %s, a file that the leader has just written to the store", s.Root),
			"Give every service the same store: HDFS, S3, or a folder that every host mounts.")
	case err != nil:
		return Store.Fail(subject, "it cannot read the store: "+err.Error(), storeFix)
	}
	if err := s.mark(ctx, dir.Join(url.PathEscape(subject))); err != nil {
		return Store.Fail(subject, "it cannot write to the store: "+err.Error(), storeFix)
	}
	return Store.Pass(subject)
}

// An Inspector answers the leader's questions about one service.
type Inspector struct {
	heddlev1.UnsafeInspectionServiceServer
	Credentials *identity.Credentials
	Store       ClusterStore
	// KeyFiles must be closed to other accounts.
	KeyFiles []string
	// Shared, if set, returns the settings that others of its kind must have too.
	Shared func() map[string]string
	// Own makes the checks that only this kind of service has.
	Own func(ctx context.Context, subject string) []*heddlev1.Finding
}

// Inspect implements [heddlev1.InspectionServiceServer].
func (i Inspector) Inspect(ctx context.Context, request *heddlev1.InspectRequest) (*heddlev1.Inspection, error) {
	subject, now := i.Credentials.String(), time.Now()
	inspection := &heddlev1.Inspection{
		Name: i.Credentials.Name, Release: version.Release(), Clock: timestamppb.New(now),
		Findings: append(i.Own(ctx, subject), Expiry(subject, i.Credentials.Holder().Expires, now)),
	}
	for _, path := range i.KeyFiles {
		if open := Secret(subject, path); open != nil {
			inspection.Findings = append(inspection.Findings, open)
		}
	}
	if i.Shared != nil {
		inspection.SharedSettings = i.Shared()
	}
	if request.GetProbe() != "" {
		inspection.Findings = append(inspection.Findings, i.Store.answerProbe(ctx, subject, request.GetProbe()))
	}
	return inspection, nil
}
