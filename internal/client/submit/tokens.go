package submit

import (
	"context"
	"fmt"
	"os"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/client/display"
	"github.com/heddle/heddle/internal/storage/multistore"
)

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
