package submit

import (
	"strings"
	"testing"

	"github.com/heddle/heddle/api/heddlev1"
)

func TestMasterOutOfMemoryNamesItsFlag(t *testing.T) {
	for _, test := range []struct {
		framework, diagnostics string
		named                  bool
	}{
		{MapReduce, "the ApplicationMaster, on node-1, ran out of memory: killed for memory", true},
		{MapReduce, "3 ApplicationMasters failed; the last, on node-1, ran out of memory", true},
		{MapReduce, "3 ApplicationMasters failed; the last, on node-1, could not be started", false},
		{MapReduce, "map 3 failed on node-1 (container 2): it ran out of memory", false},
		{"other", "the ApplicationMaster, on node-1, ran out of memory", false},
	} {
		err := &EndedError{Application: &heddlev1.Application{Framework: test.framework, Diagnostics: test.diagnostics}}
		if strings.Contains(err.Error(), "--master-memory") != test.named {
			t.Errorf("a %s application ends with %q", test.framework, err)
		}
	}
}
