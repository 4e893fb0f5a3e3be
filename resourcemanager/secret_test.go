package resourcemanager_test

import (
	"bytes"
	"os"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/resourcemanager"
)

func TestASecretGoesFromItsOwnerToTheLiveAttemptOnly(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1, func(config *resourcemanager.Config) { config.Admins = []string{"root"} })
	n, id := c.addNode("node-1"), c.submit(newSpec("job"))
	assigned := n.nextAssignment()
	container := enter(t,
		&heddlev1.ContainerContext{Container: assigned.GetContainer(), ResourceManagers: c.addresses, Credentials: assigned.GetCredentials()})
	wantSecret := func(want string) {
		t.Helper()
		if got, err := container.Secret(c.ctx); err != nil || string(got) != want {
			t.Errorf("the secret is %q, %v; want %q", got, err, want)
		}
	}
	wantSecret("")
	check(t, c.client.SetSecret(c.ctx, id, []byte("hunter2")))
	for _, other := range []string{"grace", "root"} {
		wantRefusal(t, c.dial(other, c.addresses...).SetSecret(c.ctx, id, []byte("other")), codes.PermissionDenied, "only that user")
	}
	wantRefusal(t, c.client.SetSecret(c.ctx, id, make([]byte, 65<<10)), codes.InvalidArgument, "limit")
	wantSecret("hunter2")

	log, err := os.ReadFile(logIn(c.voters[0].config.DataDir))
	check(t, err)
	if bytes.Contains(log, []byte("hunter2")) {
		t.Error("the Raft log has the secret")
	}
	_, err = c.client.Kill(c.ctx, id)
	check(t, err)
	if got, err := container.Secret(c.ctx); err == nil {
		t.Errorf("an attempt that is over got %q", got)
	}
}
