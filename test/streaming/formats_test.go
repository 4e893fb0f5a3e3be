package streaming_test

import (
	"path/filepath"
	"testing"

	"github.com/heddle/heddle/test/internal/harness"
)

func TestATableIsRefusedAsTextAndPassedWholeAsRawBytes(t *testing.T) {
	t.Parallel()
	s := harness.New(t)
	table := filepath.Join(harness.Root(t), "internal/mr/input/testdata/t.orc")
	job := []string{"mr", "streaming", "-input", table, "-output", "out", "-reducer", "NONE"}
	mentions(t, s.Run(append(job, "-mapper", "cat")...).Stderr, "t.orc: it is an ORC file, not text")
	mentions(t, s.Run(append(job, "-inputformat", "raw")...).Stderr, "raw needs a mapper")
	s.MustRun(append(job, "-inputformat", "raw", "-mapper", "sh -c 'cmp - $ORIGINAL && echo same'",
		"-cmdenv", "ORIGINAL="+table)...)
	equal(t, s.Parts("out"), "same\t\n")
}
