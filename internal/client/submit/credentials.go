package submit

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/retry"
	"github.com/heddle/heddle/internal/client/display"
	"github.com/heddle/heddle/internal/storage/multistore"
)

// keyCheck is how often the client looks for new keys, or tries again to send them.
const keyCheck = time.Second

// A KeyHolder is an application whose keys to its stores may expire while it runs.
type KeyHolder interface {
	TemporaryKeys(ctx context.Context) (multistore.TemporaryKeys, error)
}

// noteKeys remembers the keys that are about to be shipped, and warns if the job may outlive them.
func (s *Submission) noteKeys(ctx context.Context) {
	if holder, ok := s.app.(KeyHolder); ok {
		keys, _ := holder.TemporaryKeys(ctx) // if there are none, Spec says why
		s.shippedKeys = keys.Encoded
		if warning := expiryWarning(keys, s.Options, time.Now()); warning != "" {
			s.Display.Warn(warning)
		}
	}
}

func expiryWarning(keys multistore.TemporaryKeys, o Options, now time.Time) string {
	left := keys.Expires.Sub(now)
	if keys.Encoded == nil || !o.Detach && !keys.Fixed || o.Timeout > 0 && o.Timeout < left {
		return ""
	}
	when := "are temporary"
	if !keys.Expires.IsZero() {
		when = fmt.Sprintf("expire at %s, in %v", keys.Expires.UTC().Format(time.RFC3339), left.Round(time.Second))
	}
	why := "A detached job gets no new ones"
	if keys.Fixed {
		why = "Keys in variables cannot be refreshed, as those of an AWS profile can"
	}
	return fmt.Sprintf("the job's S3 keys %s. %s, so it fails if it is still running when they expire", when, why)
}

// renewKeys sends the application new keys until the handle is closed. A job that
// this command did not submit, but attached to or resumed, gets them at once.
func (s *Submission) renewKeys(ctx context.Context, h *Handle) {
	holder, ok := s.app.(KeyHolder)
	if !ok || h.client == nil {
		return
	}
	r := &keyRenewal{holder: holder, handle: h, warn: s.Display.Warn, sent: s.shippedKeys}
	if r.sent == nil && !r.renew(ctx) {
		return
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	running.Go(func() {
		for wanted := true; wanted && retry.Sleep(ctx, keyCheck) == nil; {
			wanted = r.renew(ctx)
		}
	})
	h.stopRenewal = func() {
		cancel()
		running.Wait()
	}
}

type keyRenewal struct {
	holder KeyHolder
	handle *Handle
	warn   func(string)
	sent   []byte
	// warned lasts until a renewal works.
	warned bool
}

// renew reports whether the application may need it again.
func (r *keyRenewal) renew(ctx context.Context) bool {
	keys, err := r.holder.TemporaryKeys(ctx)
	if keys.Encoded != nil && !bytes.Equal(keys.Encoded, r.sent) {
		call, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		if refusal := r.handle.client.SetSecret(call, r.handle.id, keys.Encoded); refusal == nil {
			r.sent = keys.Encoded
		} else if app, _ := r.handle.client.Application(call, r.handle.id); app.GetEnded() != nil && !app.GetCleaningUp() {
			return false
		} else {
			err = refusal
		}
	}
	if err != nil && !r.warned && ctx.Err() == nil {
		r.warn(fmt.Sprintf("could not renew the job's S3 keys, and will try again: %v", err))
	}
	r.warned = err != nil
	return keys.Encoded != nil || err != nil
}

// delegate gives a launch the tokens for its stores. It comes after the uploads, since
// nobody renews a token before the application is submitted.
func (s *Submission) delegate(ctx context.Context, target Target, launch *heddlev1.Launch) (err error) {
	renewers := func() (map[string]string, error) {
		cluster, err := Ask(ctx, s.Display, s.Options.LeaderTimeout, target.Client.Cluster)
		return cluster.GetTokenRenewers(), err
	}
	s.tokens, err = multistore.Delegate(ctx, os.Getenv, launch.GetEnvironment(), renewers, func(err error) { s.Display.Warn(err.Error()) })
	if target.embedded == nil {
		for _, name := range s.tokens.RenewedHere() {
			s.Display.Warn(fmt.Sprintf("the ResourceManagers have no Kerberos login for hdfs://%s, so the job's token "+
				"is renewed only while this command runs, and by default lasts a day longer", name))
		}
	}
	return err
}

// dropTokens cancels the tokens of a submission that started nothing.
func (s *Submission) dropTokens() {
	closeTokens(s.tokens, multistore.All, s.Display)
	s.tokens = nil
}

// closeTokens only warns, since a job has not failed for outlasting the ticket that cancelling needs.
func closeTokens(tokens *multistore.Delegation, which multistore.Cancellation, console display.Display) {
	if err := tokens.Close(which); err != nil {
		console.Warn(err.Error())
	}
}
