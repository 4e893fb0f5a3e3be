package localcluster

import (
	"reflect"
	"testing"

	"github.com/heddle/heddle/internal/base/configfile"
	"github.com/heddle/heddle/nodemanager"
)

func TestOnlyTheFirstNodeOffersTheMachinesGPUs(t *testing.T) {
	for _, listed := range [][]string{nil, {"0", "1"}} {
		o := DevOptions{Dir: t.TempDir(), ResourceManagers: 1, Nodes: 2, Node: nodemanager.Config{GPUs: listed}}
		if _, err := o.layOut(); err != nil {
			t.Fatal(err)
		}
		for i, want := range [][]string{listed, {}} {
			var node nodemanager.Config
			if err := configfile.Load(o.path(nodeName(i), configFile), &node); err != nil || !reflect.DeepEqual(node.GPUs, want) {
				t.Errorf("%s has the gpus %#v, want %#v: %v", nodeName(i), node.GPUs, want, err)
			}
		}
	}
}
