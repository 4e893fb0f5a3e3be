package mapreduce

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/heddle/heddle/internal/client/mrjob"
)

func TestTypedOptionsAreTheirFlags(t *testing.T) {
	job := Job[string, int]{Map: func(*Task, []byte, func(string, int)) error { return nil }}
	parse := func(options Options) mrjob.Options {
		options.Inputs, options.Output = []string{"in"}, "out"
		request, err := (&Launcher{command: job.command()}).request(options)
		if err != nil {
			t.Fatal(err)
		}
		return request.Options
	}
	typed := Options{
		Cluster: "c", Local: true, WorkDir: "w", Name: "n", Queue: "q", Priority: 2, Timeout: time.Hour, SubmitKey: "k",
		Overwrite: true, Reducers: 3, MemoryBytes: 1 << 30,
	}
	flags := "--cluster=c --local --work-dir=w --name=n --queue=q --priority=2 --timeout=1h --submit-key=k " +
		"--overwrite --reducers=3 --memory=1G"
	if got, want := parse(typed), parse(Options{Args: strings.Fields(flags)}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if got := parse(Options{Queue: "field", Args: []string{"--queue=flag"}}).Queue; got != "flag" {
		t.Errorf("the queue is %q, want the flag's", got)
	}
}
