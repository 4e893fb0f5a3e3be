package consensus

import (
	"errors"
	"net"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/heddle/heddle/internal/identity"
	"github.com/heddle/heddle/internal/identity/identitytest"
)

func TestRaftIsDeniedThePipelineThatCanDeadlock(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	transport := newTransport(Config{
		Credentials: identitytest.New(t).Credentials(identity.Identity{Role: identity.ResourceManager, Name: "rm-1"}),
		Addresses:   map[string]string{"rm-1": listener.Addr().String()}, Listener: listener,
	}, hclog.NewNullLogger())
	defer transport.Close()
	if _, err := transport.AppendEntriesPipeline("rm-1", "rm-1"); !errors.Is(err, raft.ErrPipelineReplicationNotSupported) {
		t.Errorf("asking for a pipeline gave %v", err)
	}
}
