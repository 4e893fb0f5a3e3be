package submit

import (
	"fmt"
	"strings"
	"testing"

	"github.com/heddle/heddle/api/heddlev1"
)

func TestPlatformIsCheckedAgainstLivingNodes(t *testing.T) {
	amd, arm := &heddlev1.Node{Platform: "linux/amd64"}, &heddlev1.Node{Platform: "linux/arm64"}
	lost := &heddlev1.Node{Platform: "linux/arm64", State: heddlev1.NodeState_NODE_STATE_LOST}
	for _, c := range []struct {
		nodes            []*heddlev1.Node
		warning, refusal string
	}{
		{nil, "", "<nil>"},
		{[]*heddlev1.Node{arm, arm}, "", "<nil>"},
		{[]*heddlev1.Node{arm, amd, lost}, "cannot start on 1 of the 2 nodes", "<nil>"},
		{[]*heddlev1.Node{amd, lost}, "", "GOOS=linux GOARCH=amd64 go build"},
	} {
		warning, err := checkPlatform("it", "linux/arm64", c.nodes)
		if !strings.Contains(warning, c.warning) || (warning == "") != (c.warning == "") || !strings.Contains(fmt.Sprint(err), c.refusal) {
			t.Errorf("with %v: got %q and %v", c.nodes, warning, err)
		}
	}
}
