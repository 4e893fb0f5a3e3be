package consensus

import (
	"errors"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/cluster/identity/identitytest"
)

func TestRaftIsDeniedThePipelineThatCanDeadlock(t *testing.T) {
	layer := newStreamLayer(t.Context(), Config{
		Credentials: identitytest.New(t).Credentials(identity.Identity{Role: identity.ResourceManager, Name: "rm-1"}),
	}, history{}, nil)
	transport := newTransport(layer, nil, hclog.NewNullLogger())
	defer transport.Close()
	if _, err := transport.AppendEntriesPipeline("rm-1", "rm-1"); !errors.Is(err, raft.ErrPipelineReplicationNotSupported) {
		t.Errorf("asking for a pipeline gave %v", err)
	}
}
