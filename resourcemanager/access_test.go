package resourcemanager_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/resourcemanager"
)

func TestOnlyOwnersAndAdminsTouchAnApplication(t *testing.T) {
	t.Parallel()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	check(t, err)
	t.Cleanup(func() { log.Close() })
	c := startCluster(t, 1, func(config *resourcemanager.Config) {
		config.Admins, config.Logger = []string{"root"}, slog.New(slog.NewTextHandler(log, nil))
	})
	owner, stranger, admin := c.client, c.dial("grace", c.addresses...), c.dial("root", c.addresses...)
	first, second := c.submit(newSpec("first")), c.submit(newSpec("second"))
	readLogs := func(client *api.Client) error {
		for _, err := range client.Logs(c.ctx, first, 0) {
			if err != nil {
				return err
			}
		}
		return nil
	}

	_, killErr := stranger.Kill(c.ctx, first)
	_, moveErr := stranger.UpdateApplication(c.ctx, &heddlev1.UpdateApplicationRequest{Id: first})
	_, nodeErr := owner.UpdateNode(c.ctx, &heddlev1.UpdateNodeRequest{Name: "node-1"})
	_, queuesErr := owner.ApplyQueues(c.ctx, &heddlev1.ApplyQueuesRequest{})
	for what, err := range map[string]error{"kill": killErr, "move": moveErr, "logs": readLogs(stranger), "node": nodeErr, "queues": queuesErr} {
		if status.Code(err) != codes.PermissionDenied {
			t.Errorf("%s: want a refusal, got %v", what, err)
		}
	}
	app, err := stranger.Application(c.ctx, first)
	check(t, err)
	if app.GetState() != heddlev1.ApplicationState_APPLICATION_STATE_PENDING {
		t.Errorf("a refused kill left %v", app)
	}

	for client, id := range map[*api.Client]string{owner: first, admin: second} {
		check(t, readLogs(client))
		_, err := client.Kill(c.ctx, id)
		check(t, err)
	}
	written, err := os.ReadFile(log.Name())
	check(t, err)
	for _, line := range []string{
		"user=ada action=Submit target=" + first + " outcome=OK",
		"user=grace action=KillApplication target=" + first + " outcome=PermissionDenied",
		"user=root action=KillApplication target=" + second + " outcome=OK",
	} {
		if !strings.Contains(string(written), "msg=audit "+line) {
			t.Errorf("the log lacks %q:\n%s", line, written)
		}
	}
}
