package leader

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
)

// TestScenarios plays testdata/*.txt. A line that starts with "==" names a new
// scenario on an empty cluster. Any other is one of the commands of [stage.run],
// and after "->" all that it must print.
func TestScenarios(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(files) == 0 {
		t.Fatalf("no scenarios: %v", err)
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, scenario := range strings.Split(string(text), "== ")[1:] {
			title, script, _ := strings.Cut(scenario, "\n")
			t.Run(title, func(t *testing.T) {
				s := newStage(t)
				for line := range strings.Lines(script) {
					command, want, _ := strings.Cut(strings.TrimSpace(line), " -> ")
					if command == "" || command[0] == '#' {
						continue
					}
					if got := s.run(command); got != want {
						t.Errorf("%s, at %v: %s\n got: %s\nwant: %s", file, s.liveness.uptime, command, got, want)
					}
				}
			})
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func parse[Message proto.Message](text string, into Message) Message {
	return must(into, prototext.Unmarshal([]byte(text), into))
}

func refusalOf[Response any](s *stage, call func(reply func(*Response, error))) (refusal string) {
	call(func(_ *Response, err error) { refusal = status.Convert(err).Message() })
	s.commit()
	return refusal
}

func (s *stage) run(command string) string {
	verb, rest, _ := strings.Cut(command, " ")
	args := strings.Fields(rest)
	each := func(count func(*job) int) string {
		var counts []string
		for _, name := range args {
			counts = append(counts, strconv.Itoa(count(s.jobs[name])))
		}
		return strings.Join(counts, " ")
	}
	switch verb {
	case "nodes": // COUNT MEMORY CPUS [GPUS]
		capacity := units.Resources(must(units.ParseBytes(args[1])), must(units.ParseCPUs(args[2])))
		capacity.Gpus = int64(must(units.ParseGPUs(append(args, "0")[3])))
		s.addNodes(must(strconv.Atoi(args[0])), capacity)
	case "front": // NODE NAME
		s.fronts[args[0]] = args[1]
		s.NodeGone(s.links[args[0]])
	case "crash": // JOB, whose ApplicationMaster exits.
		j := s.jobs[rest]
		exit := &heddlev1.Exit{ContainerId: j.Master, Cause: heddlev1.ExitCause_EXIT_CAUSE_EXITED, Code: 1}
		s.NodeReport(s.links[j.MasterNode], &heddlev1.NodeReport{Exits: []*heddlev1.Exit{exit}})
		s.commit()
	case "queues": // A list of QueueSpecs, as protobuf text.
		return refusalOf(s, func(reply func(*heddlev1.ApplyQueuesResponse, error)) {
			s.ApplyQueues(parse("queues: ["+rest+"]", new(heddlev1.ApplyQueuesRequest)), reply)
		})
	case "node": // An UpdateNodeRequest.
		return refusalOf(s, func(reply func(*heddlev1.Node, error)) {
			s.UpdateNode(parse(rest, new(heddlev1.UpdateNodeRequest)), reply)
		})
	case "update": // JOB, and the rest of an UpdateApplicationRequest.
		request := parse(strings.Join(args[1:], " "), new(heddlev1.UpdateApplicationRequest))
		request.Id = s.jobs[args[0]].ID
		return refusalOf(s, func(reply func(*heddlev1.Application, error)) { s.UpdateApplication(request, reply) })
	case "submit":
		return s.runSubmit(args[0], args[1:])
	case "kill":
		return refusalOf(s, func(reply func(*heddlev1.Application, error)) { s.Kill("ada", s.jobs[rest].ID, reply) })
	case "want": // JOB COUNT
		s.jobs[args[0]].count = must(strconv.Atoi(args[1]))
	case "pass":
		s.play(must(time.ParseDuration(rest)))
	case "failover":
		s.failOver()
	case "holds":
		return each(func(j *job) int { return len(j.tasks()) })
	case "attempts":
		return each(func(j *job) int { return int(j.Attempt) })
	case "preempted":
		return each(func(j *job) int { return j.preempted })
	case "grants": // How many the cluster has made.
		return fmt.Sprint(s.grants)
	case "waiting":
		return s.status(s.jobs[rest].Application).GetWaiting()
	case "shortfall":
		return s.status(s.jobs[rest].Application).GetShortfall()
	case "state":
		n := s.nodeStatus(s.state.Node(rest))
		return strings.TrimSpace(fmt.Sprintln(n.GetState(), n.GetContainers(), n.GetProblem()))
	default:
		s.t.Fatalf("there is no command %q", verb)
	}
	return ""
}

// runSubmit gives the job a tick or two to start.
func (s *stage) runSubmit(name string, args []string) string {
	j, spec := new(job), &heddlev1.ApplicationSpec{Master: new(heddlev1.Launch)}
	memory, master, cpus := 256*units.MiB, 128*units.MiB, units.CPU
	flags := flag.NewFlagSet(name, flag.PanicOnError)
	flags.Var(&memory, "memory", "")
	flags.Var(&master, "master", "")
	flags.Var(&cpus, "cpus", "")
	gpus, masterGPUs := flags.Int64("gpus", 0, ""), flags.Int64("master-gpus", 0, "")
	flags.IntVar(&j.count, "count", 1000, "")
	flags.BoolVar(&j.gang, "gang", false, "")
	flags.BoolVar(&j.stubborn, "stubborn", false, "")
	flags.BoolVar(&spec.ServesNoFiles, "nofiles", false, "")
	flags.DurationVar(&j.lasts, "lasts", 0, "")
	flags.StringVar(&spec.Queue, "queue", "", "")
	flags.StringVar(&spec.NodeLabel, "label", "", "")
	flags.StringVar(&spec.Master.Front, "front", "", "")
	flags.BoolVar(&spec.LargestUnknown, "unknown", false, "")
	flags.BoolVar(&spec.KeepContainers, "keep", false, "")
	user := flags.String("user", "", "")
	_ = flags.Parse(args) // It panics instead.
	if j.gang {
		spec.GangSize = uint32(j.count)
	}
	spec.MasterResources, spec.LargestContainer = units.Resources(master, 0), units.Resources(memory, cpus)
	spec.MasterResources.Gpus, spec.LargestContainer.Gpus = *masterGPUs, *gpus
	refusal := s.addJob(name, cmp.Or(*user, "ada"), spec, j)
	s.play(2 * Tick)
	return status.Convert(refusal).Message()
}
