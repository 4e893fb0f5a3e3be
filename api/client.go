package api

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/configfile"
	"github.com/heddle/heddle/internal/cluster/failover"
	"github.com/heddle/heddle/internal/cluster/identity"
)

// A submission is given up well before the cluster may forget it, in case the
// clocks differ.
const (
	submitTimeout  = 10 * time.Minute
	submitLifetime = 15 * time.Minute
)

// A Client is a user's connection to a cluster. It is safe for concurrent use.
type Client struct {
	credentials *identity.Credentials
	leader      *failover.Leader
	service     failover.Client
	admin       heddlev1.AdminServiceClient
}

// Dial prepares a client. It connects on first use. ResourceManagers that the
// cluster has beyond those in config are noted in the user's cache folder.
func Dial(config ClientConfig) (*Client, error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	credentials, err := identity.Load(config.Credentials, identity.User)
	if err != nil {
		return nil, err
	}
	// A server could only close the connection on these, which looks like a cluster that is down.
	if expires := credentials.Holder().Expires; time.Now().After(expires) {
		return nil, fmt.Errorf("the credentials in %s expired at %s: an admin can issue new ones",
			config.Credentials, expires.UTC().Format(time.RFC3339))
	}
	credentials.ActFor = config.ActFor
	leader, err := failover.Dial(config.ResourceManagers, credentials)
	if err != nil {
		return nil, err
	}
	if cache, err := os.UserCacheDir(); err == nil {
		key := sha256.Sum256(fmt.Append(nil, config.Credentials, config.ResourceManagers))
		_ = leader.Remember(filepath.Join(cache, "heddle", "resourcemanagers", hex.EncodeToString(key[:8]))) // The client file still serves.
	}
	conn := plainConn{leader}
	service := failover.Client{ClientServiceClient: heddlev1.NewClientServiceClient(conn)}
	return &Client{credentials: credentials, leader: leader, service: service, admin: heddlev1.NewAdminServiceClient(conn)}, nil
}

// Close closes the connections. Applications run on.
func (c *Client) Close() error { return c.leader.Close() }

// Submit starts an application, at most once however often it has to retry. The
// files of its launch must have been uploaded.
func (c *Client) Submit(ctx context.Context, spec *heddlev1.ApplicationSpec) (*heddlev1.SubmitResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, submitTimeout)
	defer cancel()
	if spec.GetLargestContainer().GetGpus() > 0 || spec.GetMasterResources().GetGpus() > 0 {
		if err := c.requireGPUFormat(ctx); err != nil {
			return nil, err
		}
	}
	return c.service.Submit(ctx, &heddlev1.SubmitRequest{
		Spec:           spec,
		RequestId:      rand.Text(),
		RequestExpires: timestamppb.New(time.Now().Add(submitLifetime)),
	})
}

// Reserve returns an id for [Client.SubmitAs], for a program that must know it before it submits.
func (c *Client) Reserve(ctx context.Context) (string, error) {
	response, err := c.service.ReserveApplication(ctx, new(heddlev1.ReserveApplicationRequest))
	return response.GetApplicationId(), err
}

// SubmitAs is [Client.Submit] under an id from [Client.Reserve]. Calling it again returns the same application.
func (c *Client) SubmitAs(ctx context.Context, id string, spec *heddlev1.ApplicationSpec) (*heddlev1.Application, error) {
	ctx, cancel := context.WithTimeout(ctx, submitTimeout)
	defer cancel()
	response, err := c.service.Submit(ctx, &heddlev1.SubmitRequest{Spec: spec, ApplicationId: id})
	return response.GetApplication(), err
}

// requireGPUFormat is checked here because a leader of release 0.1.0 would accept
// the application, and run it without its GPUs.
func (c *Client) requireGPUFormat(ctx context.Context) error {
	const gpuFormat = 2
	cluster, err := c.Cluster(ctx)
	if err == nil && cluster.GetFormat() < gpuFormat {
		return plain(status.Error(codes.FailedPrecondition,
			"the cluster does not count GPUs yet: upgrade every ResourceManager, and then run heddle cluster upgrade"))
	}
	return err
}

// Application returns the status of the application with this id.
func (c *Client) Application(ctx context.Context, id string) (*heddlev1.Application, error) {
	return c.service.Application(ctx, id)
}

// ApplicationByKey returns the caller's pending, running or succeeded
// application with this submit key.
func (c *Client) ApplicationByKey(ctx context.Context, submitKey string) (*heddlev1.Application, error) {
	return c.service.GetApplication(ctx, &heddlev1.GetApplicationRequest{
		Selector: &heddlev1.GetApplicationRequest_SubmitKey{SubmitKey: submitKey},
	})
}

// Applications lists the applications, oldest first. Of those that have ended it
// has only the latest; [Client.Search] finds them all.
func (c *Client) Applications(ctx context.Context, includeEnded bool) ([]*heddlev1.Application, error) {
	return c.service.Applications(ctx, includeEnded)
}

// Search returns one page of the applications that a request asks for.
func (c *Client) Search(ctx context.Context, request *heddlev1.ListApplicationsRequest) (*heddlev1.ListApplicationsResponse, error) {
	return c.service.Search(ctx, request)
}

// Usage sums what each user or queue was granted and used in a period.
func (c *Client) Usage(ctx context.Context, request *heddlev1.GetUsageRequest) (*heddlev1.GetUsageResponse, error) {
	return c.service.GetUsage(ctx, request)
}

// Kill ends an application and returns its status. It is refused once the
// application has decided to commit.
func (c *Client) Kill(ctx context.Context, id string) (*heddlev1.Application, error) {
	return c.service.KillApplication(ctx, &heddlev1.KillApplicationRequest{Id: id})
}

// Cluster returns the status of the cluster.
func (c *Client) Cluster(ctx context.Context) (*heddlev1.Cluster, error) {
	return c.service.GetCluster(ctx, &heddlev1.GetClusterRequest{})
}

// Nodes lists the nodes by name.
func (c *Client) Nodes(ctx context.Context) ([]*heddlev1.Node, error) {
	return c.service.Nodes(ctx)
}

// ClientConfig is the content of a client file.
type ClientConfig struct {
	// ResourceManagers are the host and port of each.
	ResourceManagers []string `yaml:"resourceManagers"`
	// Credentials is the path of a user's PEM file.
	Credentials string `yaml:"credentials"`
	// ActFor is the user for whom to act, if the cluster's proxyUsers allow it. No
	// file sets it.
	ActFor string `yaml:"-"`
}

// LoadClientConfig reads a client file. A relative path in it starts from its folder.
func LoadClientConfig(path string) (ClientConfig, error) {
	var config ClientConfig
	err := configfile.Load(path, &config)
	if err != nil {
		return ClientConfig{}, err
	}
	if err := config.check(); err != nil {
		return ClientConfig{}, fmt.Errorf("%s: %w", path, err)
	}
	config.Credentials, err = configfile.Resolve(path, config.Credentials)
	return config, err
}

func (c ClientConfig) check() error {
	if len(c.ResourceManagers) == 0 {
		return errors.New("resourceManagers must list at least one host:port")
	}
	for _, address := range c.ResourceManagers {
		if _, _, err := net.SplitHostPort(address); err != nil {
			return fmt.Errorf("resourceManagers: %q is not a host:port", address)
		}
	}
	if c.Credentials == "" {
		return errors.New("credentials must name a user's PEM file")
	}
	return nil
}
