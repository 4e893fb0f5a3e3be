package mrjob

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/pflag"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/mr/mrpb"
)

func TestFlagsOverrideOnlyWhatTheyName(t *testing.T) {
	job := &mrpb.Job{
		Program: "count", Reducers: proto.Uint32(7), Properties: map[string]string{"kept": "1", "changed": "1"},
		Container: units.Resources(units.GiB, 2*units.CPU),
		MapPolicy: &mrpb.Policy{MaxAttempts: 9, Speculate: true, Timeout: durationpb.New(time.Hour)},
	}
	original := proto.CloneOf(job)
	var options Options
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	options.AddFlags(flags)
	if err := flags.Parse(
		[]string{"--reducers=0", "--memory=256M", "--speculate=false", "--task-timeout=0", "-D", `changed=a,"b"=c`}); err != nil {
		t.Fatal(err)
	}
	want := &mrpb.Job{
		Name: "count", Program: "count", Reducers: proto.Uint32(0), Properties: map[string]string{"kept": "1", "changed": `a,"b"=c`},
		Container:    units.Resources(256*units.MiB, 2*units.CPU),
		MapPolicy:    &mrpb.Policy{MaxAttempts: 9, Timeout: durationpb.New(0)},
		ReducePolicy: &mrpb.Policy{MaxAttempts: 4, Timeout: durationpb.New(0), SlowStart: 0.8},
		Tuning:       &mrpb.Tuning{},
	}
	if diff := cmp.Diff(want, options.applyTo(job), protocmp.Transform()); diff != "" {
		t.Error(diff)
	}
	if !proto.Equal(job, original) {
		t.Error("the caller's job was changed")
	}
}
