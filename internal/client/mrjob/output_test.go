package mrjob

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/internal/storage"
)

func TestScratchWarning(t *testing.T) {
	node := &heddlev1.Node{State: heddlev1.NodeState_NODE_STATE_RUNNING, ScratchFreeBytes: 1 << 30}
	nodes := []*heddlev1.Node{node, node}
	small, large := []storage.Info{{Size: 1 << 30}}, []storage.Info{{Size: 1 << 30}, {Size: 2 << 30}}
	if got := scratchWarning(&mrpb.Job{}, large, nodes); !strings.Contains(got, "3GiB") || !strings.Contains(got, "2GiB") {
		t.Errorf("the warning lacks a size: %q", got)
	}
	for name, got := range map[string]string{
		"a small input":  scratchWarning(&mrpb.Job{}, small, nodes),
		"a map-only job": scratchWarning(&mrpb.Job{Reducers: proto.Uint32(0)}, large, nodes),
		"no nodes":       scratchWarning(&mrpb.Job{}, large, nil),
	} {
		if got != "" {
			t.Errorf("%s: %q", name, got)
		}
	}
}
