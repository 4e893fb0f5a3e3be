//go:build integration

package frameworks

import (
	"slices"
	"strings"
	"syscall"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/test/internal/harness"
)

const threeQueues = `queues:
  - {name: default, guarantee: 10%}
  - {name: spark, guarantee: 30%}
  - {name: java, guarantee: 30%}
  - {name: go, guarantee: 30%}
`

// Each job has finished one task, whose output a node holds, and waits in another.
func testFaults(s *site) {
	s.cluster.MustRun("queue", "apply", s.user.Write(s.control+"/queues.yaml", threeQueues))
	spark, java, native := s.fork(), s.fork(), s.fork()
	sparkClient := spark.sparkSubmit("cluster", spark.sparkCount("--queue", "spark", "--conf", "spark.executor.instances=2")...)
	javaClient := java.startSteered("-Dmapreduce.job.queuename=java")
	native.writeText()
	native.user.Write(native.control+"/started", "")
	nativeClient := native.launch(nil, harness.Build(s.t, "test/endtoend/testdata/probe"),
		"--control", native.control, "--queue=go", "--split-size=64KiB", native.path("in"), native.path("counts"))
	spark.awaitSignal(sparkClient, "held")
	java.awaitSignal(javaClient, "held")
	javaClient.AwaitStderr("map 50%")
	sparkID, javaID := idOf(sparkClient), idOf(javaClient)
	nativeClient.Await("the Go job to run", func() bool { return native.user.Read(native.control+"/started") != "" })
	s.cluster.Await("the first map's JVM to end, and both executors to run", func() bool {
		return len(s.jvms(javaID, "YarnChild")) == 1 && len(s.jvms(sparkID, "ExecutorBackend")) == 2
	})
	var queues []string
	for _, app := range s.cluster.Apps(false) {
		queues = append(queues, app.GetQueue())
	}
	if slices.Sort(queues); !slices.Equal(queues, []string{"go", "java", "spark"}) {
		s.t.Fatalf("the running jobs are in the queues %q", queues)
	}

	jvms := func() []harness.Process { return slices.Concat(s.jvms(sparkID, ""), s.jvms(javaID, "")) }
	before, oldLeader := jvms(), s.cluster.Leader()
	s.cluster.Kill(oldLeader)
	s.cluster.Await("another leader", func() bool { return s.cluster.Leader() != oldLeader })
	doomed := s.nodeOf(s.jvms(javaID, "YarnChild")[0])
	restarted := s.nodeOf(before[slices.IndexFunc(before, func(p harness.Process) bool { return s.nodeOf(p) != doomed })])
	s.restartNode(restarted)
	if after := jvms(); !slices.Equal(before, after) {
		s.t.Errorf("a change of leader and a NodeManager's restart changed the JVMs from\n%.300v to\n%.300v", before, after)
	}

	s.killNode(doomed)
	for _, job := range []*site{spark, java, native} {
		job.signal("released")
	}
	spark.succeed(sparkClient)
	spark.wantCounts(stopWords...)
	java.succeed(javaClient)
	java.wantCounts()
	nativeClient.MustSucceed()
	native.wantCounts()
}

func (s *site) nodeOf(p harness.Process) string {
	s.t.Helper()
	for _, node := range s.cluster.Nodes() {
		if name := node.GetRef().GetName(); slices.Contains(s.cluster.OnNode(name), p) {
			return name
		}
	}
	s.t.Fatalf("%v is on no node", p)
	return ""
}

func (s *site) awaitNode(name string, state heddlev1.NodeState) {
	s.t.Helper()
	s.cluster.Await(name+" to be in "+state.String(), func() bool {
		return slices.ContainsFunc(s.cluster.Nodes(), func(node *heddlev1.Node) bool {
			return node.GetRef().GetName() == name && node.GetState() == state
		})
	})
}

func (s *site) restartNode(name string) {
	s.t.Helper()
	s.cluster.Kill(name)
	log := s.cluster.Path(s.cluster.DevDir, name, "log")
	s.user.Write(log, "")
	s.cluster.Restart(name)
	s.cluster.Await(name+" to register again", func() bool { return strings.Contains(s.user.Read(log), "joined the cluster") })
}

// killNode ends a NodeManager and all its containers, before any can react to another's end.
func (s *site) killNode(name string) {
	s.t.Helper()
	s.cluster.Kill(name)
	for _, p := range s.cluster.OnNode(name) {
		p.Signal(syscall.SIGSTOP)
	}
	s.cluster.Await("the containers of "+name+" to end", func() bool {
		left := s.cluster.OnNode(name)
		for _, p := range left {
			p.Signal(syscall.SIGKILL)
		}
		return len(left) == 0
	})
	s.awaitNode(name, heddlev1.NodeState_NODE_STATE_LOST)
}
