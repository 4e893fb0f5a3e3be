package resourcemanager_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/cluster/failover"
	"github.com/heddle/heddle/internal/cluster/identity"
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
	for what, err := range map[string]error{
		"kill": killErr, "move": moveErr, "logs": readLogs(stranger), "node": nodeErr, "queues": queuesErr,
	} {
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
		"user=grace action=ReadLogs target=" + first + " outcome=PermissionDenied",
		"user=root action=KillApplication target=" + second + " outcome=OK",
	} {
		if !strings.Contains(string(written), "msg=audit "+line) {
			t.Errorf("the log lacks %q:\n%s", line, written)
		}
	}
}

func TestQueuesAndProxyUsersDecideWhoActs(t *testing.T) {
	t.Parallel()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	check(t, err)
	t.Cleanup(func() { log.Close() })
	c := startCluster(t, 1, func(config *resourcemanager.Config) {
		config.Admins, config.ProxyUsers = []string{"root"}, map[string][]string{"airflow": {"ada", "root"}}
		config.Logger = slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelError}))
	})
	admin, head, grace := c.dial("root", c.addresses...), c.dial("head", c.addresses...), c.dial("grace", c.addresses...)
	actFor := func(user string) *api.Client {
		client, err := api.Dial(api.ClientConfig{
			ResourceManagers: c.addresses, Credentials: c.pki.File(identity.Identity{Role: identity.User, Name: "airflow"}), ActFor: user,
		})
		check(t, err)
		t.Cleanup(func() { client.Close() })
		return client
	}
	queues := []*heddlev1.QueueSpec{{Name: "default"}, {Name: "lab", Submitters: []string{"ada,grace"}, Admins: []string{"head"}}}
	_, err = admin.ApplyQueues(c.ctx, &heddlev1.ApplyQueuesRequest{Queues: queues})
	wantRefusal(t, err, codes.InvalidArgument, "not a user's name")
	queues[1].Submitters = []string{"ada"}
	_, err = actFor("root").ApplyQueues(c.ctx, &heddlev1.ApplyQueuesRequest{Queues: queues})
	wantRefusal(t, err, codes.PermissionDenied, "airflow may not do this for root")
	_, err = admin.ApplyQueues(c.ctx, &heddlev1.ApplyQueuesRequest{Queues: queues})
	check(t, err)

	inLab := newSpec("in the lab")
	inLab.Queue = "lab"
	_, err = grace.Submit(c.ctx, inLab)
	wantRefusal(t, err, codes.PermissionDenied, "grace may not use queue lab")
	outside, err := grace.Submit(c.ctx, newSpec("outside"))
	check(t, err)
	_, err = grace.UpdateApplication(c.ctx, &heddlev1.UpdateApplicationRequest{Id: outside.GetApplication().GetId(), Queue: new("lab")})
	wantRefusal(t, err, codes.PermissionDenied, "grace may not use queue lab")
	_, err = head.Kill(c.ctx, outside.GetApplication().GetId())
	wantRefusal(t, err, codes.PermissionDenied, "belongs to grace")
	_, err = actFor("grace").Submit(c.ctx, inLab)
	wantRefusal(t, err, codes.PermissionDenied, "do not let airflow act for grace")
	_, err = actFor("ada").Token(c.ctx, time.Hour)
	wantRefusal(t, err, codes.PermissionDenied, "airflow may not do this for ada")
	_, err = actFor("ada").RenewCredentials(c.ctx)
	wantRefusal(t, err, codes.PermissionDenied, "airflow may not do this for ada")

	inLab.Master.Files = []*heddlev1.File{{Name: "file"}}
	check(t, actFor("ada").Upload(c.ctx, inLab.Master.Files[0], io.NewSectionReader(strings.NewReader("x"), 0, 1)))
	submitted, err := actFor("ada").Submit(c.ctx, inLab)
	check(t, err)
	id := submitted.GetApplication().GetId()
	_, err = head.Kill(c.ctx, id)
	check(t, err)
	for client, reason := range map[*api.Client]string{
		c.client: "killed by head", head: "killed by head", grace: "only its owner and admins may see the reason",
	} {
		seen, err := client.Applications(c.ctx, true)
		check(t, err)
		got, err := client.Application(c.ctx, id)
		check(t, err)
		seen = append(seen[1:], got)
		for watched, err := range client.Watch(c.ctx, id) {
			check(t, err)
			seen = append(seen, watched)
		}
		for _, app := range seen {
			if app.GetUser() != "ada" || app.GetDiagnostics() != reason || len(seen) < 3 {
				t.Errorf("one of %d views is %v, and not for the reason %q", len(seen), app, reason)
			}
		}
	}

	written, err := os.ReadFile(log.Name())
	check(t, err)
	for _, line := range []string{
		"user=ada action=Submit target=" + id + " outcome=OK proxy=airflow detail=lab",
		"user=airflow action=ActFor target=grace outcome=PermissionDenied",
		"user=root action=ApplyQueues target=queues outcome=OK detail=",
	} {
		if !strings.Contains(string(written), "msg=audit "+line) {
			t.Errorf("the log lacks %q:\n%s", line, written)
		}
	}
}

func TestARevocationOutlastsItsLeader(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3, func(config *resourcemanager.Config) { config.Admins = []string{"ada"} })
	grace, revoke := c.dial("grace", c.addresses...), &heddlev1.RevokeRequest{Holder: &heddlev1.RevokeRequest_User{User: "grace"}}
	_, err := grace.Revoke(c.ctx, revoke)
	wantRefusal(t, err, codes.PermissionDenied, "only an admin")
	_, err = grace.Revocations(c.ctx)
	wantRefusal(t, err, codes.PermissionDenied, "only an admin")
	_, err = c.client.Revoke(c.ctx, new(heddlev1.RevokeRequest))
	wantRefusal(t, err, codes.InvalidArgument, "name a user or a node")
	_, err = c.client.Revoke(c.ctx, revoke)
	check(t, err)
	_, err = grace.Cluster(c.ctx)
	wantRefusal(t, err, codes.Unauthenticated, "revoked")

	c.crash(c.leader())
	_, err = grace.Cluster(c.ctx)
	wantRefusal(t, err, codes.Unauthenticated, "revoked")
	_, err = c.dial("grace", c.addresses...).Cluster(c.ctx) // With credentials issued since.
	check(t, err)
}

func TestReservedIDServesItsUserOnce(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1, func(config *resourcemanager.Config) { config.MaxSubmissionsPerHour = 1 })
	ada, grace := c.dial("ada", c.addresses...), c.dial("grace", c.addresses...)
	id, err := ada.Reserve(c.ctx)
	check(t, err)
	_, err = ada.Reserve(c.ctx)
	wantRefusal(t, err, codes.ResourceExhausted, "1 reservations that are the cluster's maxSubmissionsPerHour")
	_, err = grace.SubmitAs(c.ctx, id, newSpec("another user's"))
	wantRefusal(t, err, codes.NotFound, "grace has no reservation")
	for _, name := range []string{"first", "retry"} {
		app, err := ada.SubmitAs(c.ctx, id, newSpec(name))
		if err != nil || app.GetId() != id || app.GetName() != "first" {
			t.Errorf("the %s submission as %s gave %v, %v", name, id, app, err)
		}
	}
}

func TestLimitsOnSubmissionsAndFiles(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1, func(config *resourcemanager.Config) {
		config.MaxSubmissionsPerHour, config.MaxApplications, config.MaxFileSize = 2, 3, units.KiB
	})
	leader, err := failover.Dial(c.addresses, c.pki.Credentials(identity.Identity{Role: identity.User, Name: "ada"}))
	check(t, err)
	defer leader.Close()
	submit := func(id string) error {
		request := &heddlev1.SubmitRequest{Spec: newSpec(id), RequestId: id, RequestExpires: timestamppb.New(time.Now().Add(time.Minute))}
		_, err := failover.Call(c.ctx, leader, func(ctx context.Context, conn grpc.ClientConnInterface) (*heddlev1.SubmitResponse, error) {
			return heddlev1.NewClientServiceClient(conn).Submit(ctx, request)
		})
		return err
	}
	check(t, errors.Join(submit("first"), submit("second")))
	wantRefusal(t, submit("third"), codes.ResourceExhausted, "maxSubmissionsPerHour")
	check(t, submit("second")) // A retry.
	grace := c.dial("grace", c.addresses...)
	_, err = grace.Submit(c.ctx, newSpec("third"))
	check(t, err)
	_, err = grace.Submit(c.ctx, newSpec("fourth"))
	wantRefusal(t, err, codes.ResourceExhausted, "maxApplications")

	content := strings.NewReader(strings.Repeat("x", 1025))
	check(t, grace.Upload(c.ctx, new(heddlev1.File), io.NewSectionReader(content, 0, 1024)))
	wantRefusal(t, grace.Upload(c.ctx, new(heddlev1.File), io.NewSectionReader(content, 0, 1025)),
		codes.ResourceExhausted, "maxFileSize of 1KiB")
	_, err = failover.Call(c.ctx, leader, func(ctx context.Context, conn grpc.ClientConnInterface) (*heddlev1.UploadFileResponse, error) {
		stream, err := heddlev1.NewClientServiceClient(conn).UploadFile(ctx)
		if err != nil {
			return nil, err
		}
		_ = stream.Send(&heddlev1.UploadFileRequest{Digest: strings.Repeat("0", 64), Size: 1, Data: make([]byte, 1025)}) // The answer says more.
		return stream.CloseAndRecv()
	})
	wantRefusal(t, err, codes.ResourceExhausted, "maxFileSize")
}

func TestTokensFollowTheSigningKey(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1)
	n := c.addNode("node-1")
	c.submit(newSpec("steady"))
	m := n.nextMaster()
	m.obtain(1)
	check(t, errors.Join(c.pki.AddKey(), c.pki.UseKey()))
	keys, err := c.pki.PEM()
	check(t, err)
	writeFile(t, c.voters[0].config.Authority, string(keys))
	c.eventually("the node has the new key", func() bool { return bytes.Equal(n.tokenKey(), c.pki.TokenKey("node-1")) })
	if grant := m.obtain(1)[0]; !n.tokenKey().Verify(grant.GetToken(), grant.GetContainer()) {
		t.Error("a token is signed with the key that is to be retired")
	}
}

func TestOneUserCannotFillTheCluster(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1, func(config *resourcemanager.Config) { config.MaxApplications, config.MaxStoredPerUser = 4, units.MiB })
	grace := c.dial("grace", c.addresses...)
	c.submit(newSpec("first"))
	c.submit(newSpec("second"))
	_, err := c.client.Submit(c.ctx, newSpec("third"))
	wantRefusal(t, err, codes.ResourceExhausted, "maxApplicationsPerUser")
	_, err = grace.Submit(c.ctx, newSpec("third"))
	check(t, err)

	upload := func(client *api.Client, letter string, size units.Bytes) error {
		content := strings.NewReader(strings.Repeat(letter, int(size)))
		return client.Upload(c.ctx, new(heddlev1.File), io.NewSectionReader(content, 0, content.Size()))
	}
	check(t, upload(c.client, "a", 512*units.KiB))
	wantRefusal(t, upload(c.client, "b", 513*units.KiB), codes.ResourceExhausted, "maxStoredPerUser of 1MiB")
	check(t, errors.Join(upload(c.client, "c", 1), upload(c.client, "d", 1)))
	wantRefusal(t, upload(c.client, "e", 1), codes.ResourceExhausted, "ada has 1MiB of files")
	check(t, errors.Join(upload(c.client, "a", 512*units.KiB), upload(grace, "b", units.MiB)))
}

func TestNoProxyActsForARevokedUser(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1, func(config *resourcemanager.Config) {
		config.Admins, config.ProxyUsers = []string{"ada"}, map[string][]string{"airflow": {"*"}}
	})
	credentials := c.pki.File(identity.Identity{Role: identity.User, Name: "airflow"})
	proxy, err := api.Dial(api.ClientConfig{ResourceManagers: c.addresses, Credentials: credentials, ActFor: "grace"})
	check(t, err)
	defer proxy.Close()
	grace := c.dial("grace", c.addresses...)
	submitted, err := proxy.Submit(c.ctx, newSpec("before"))
	check(t, err)

	revoke := sync.OnceFunc(func() {
		_, err := c.client.Revoke(c.ctx, &heddlev1.RevokeRequest{Holder: &heddlev1.RevokeRequest_User{User: "grace"}})
		check(t, err)
	})
	for _, err = range proxy.Watch(c.ctx, submitted.GetApplication().GetId()) {
		revoke()
	}
	wantRefusal(t, err, codes.PermissionDenied, "grace was revoked")
	_, err = proxy.Submit(c.ctx, newSpec("after"))
	wantRefusal(t, err, codes.PermissionDenied, "heddle revoke allow-proxies grace")

	_, err = c.dial("airflow", c.addresses...).AllowProxies(c.ctx, "grace")
	wantRefusal(t, err, codes.PermissionDenied, "only an admin")
	_, err = c.client.AllowProxies(c.ctx, "grace")
	check(t, err)
	_, err = proxy.Submit(c.ctx, newSpec("allowed"))
	check(t, err)
	_, err = grace.Cluster(c.ctx)
	wantRefusal(t, err, codes.Unauthenticated, "revoked")
}
