package peers

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"
)

//go:embed Simulate.java
var simulateSource []byte

// A Load is nodes, and applications that fill them with containers which end at once.
type Load struct {
	Nodes, PerNode, Applications int
	Heartbeat                    time.Duration
	// Warm and Done are counts of grants that can be waited for.
	Warm, Done int
}

// A Simulator is YARN's ResourceManager and capacity scheduler in hadoop-sls,
// whose nodes and applications call it directly, with no RPC. It stores nothing.
type Simulator struct{ server *server }

// StartSimulator starts one that keeps its files in dir.
func StartSimulator(ctx context.Context, dir string, load Load) (Simulator, error) {
	heartbeat := strconv.FormatInt(load.Heartbeat.Milliseconds(), 10)
	hadoop, err := installTuned(ctx, dir, map[string]map[string]string{
		"capacity-scheduler.xml": oneQueue,
		"yarn-site.xml":          {"yarn.resourcemanager.hostname": "localhost"},
		"sls-runner.xml": {
			// The simulator reads no other file before it needs this.
			"yarn.resourcemanager.scheduler.class": "org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacityScheduler",

			"yarn.sls.metrics.switch":           "false",
			"yarn.sls.dns.caching.enabled":      "true",
			"yarn.sls.am.type.mapreduce":        "org.apache.hadoop.yarn.sls.appmaster.MRAMSimulator",
			"yarn.sls.am.heartbeat.interval.ms": heartbeat,
			"yarn.sls.nm.heartbeat.interval.ms": heartbeat,
			// Containers take 1 GiB, and one more is for an ApplicationMaster.
			"yarn.sls.nm.memory.mb": strconv.Itoa((load.PerNode + 1) * 1024),
			"yarn.sls.nm.vcores":    strconv.Itoa(load.PerNode + 1),
		},
	})
	if err != nil {
		return Simulator{}, err
	}
	// There are twice the tasks that are needed, so that demand lasts to the end.
	// The trace is synthetic because this release cannot read its own SLS format.
	trace := fmt.Appendf(nil, `{"num_nodes": %d, "nodes_per_rack": %[1]d, "num_jobs": %d, "rand_seed": 1, "workloads": [{
		"workload_name": "grants", "workload_weight": 1, "queue_name": "default",
		"time_distribution": [{"time": 0, "weight": 1}, {"time": 1, "weight": 0}],
		"job_classes": [{
			"class_name": "brief", "class_weight": 1, "user_name": "bench", "type": "mapreduce",
			"duration": {"val": 3600}, "deadline_factor": {"val": 1}, "reservation": {"val": 0},
			"tasks": [{"type": "map", "priority": 20, "count": {"val": %d}, "time": `+
		`{"val": 1}, "max_memory": {"val": 1024}, "max_vcores": {"val": 1}}]}]}]}`,
		load.Nodes, load.Applications, 2*load.Done/load.Applications)
	// A container's token needs its node's address.
	hosts := []byte("127.0.0.1 localhost\n")
	for i := range load.Nodes {
		hosts = fmt.Appendf(hosts, "127.0.0.1 node%d\n", i)
	}
	source, traceFile, hostsFile := filepath.Join(dir, "Simulate.java"), filepath.Join(dir, "trace.json"), filepath.Join(dir, "hosts")
	if err := errors.Join(os.WriteFile(source, simulateSource, 0o666),
		os.WriteFile(traceFile, trace, 0o666), os.WriteFile(hostsFile, hosts, 0o666)); err != nil {
		return Simulator{}, err
	}
	hadoop.LogLevel = "WARN" // INFO writes several lines a container.
	line := slices.Concat(isolated, hadoop.tuned(2*TaskMebibytes, "-Djava.io.tmpdir="+dir, "-Djdk.net.hosts.file="+hostsFile,
		source, fmt.Sprintf("%d,%d", load.Warm, load.Done),
		"-tracetype", "SYNTH", "-tracelocation", traceFile, "-output", filepath.Join(dir, "output")))
	server, err := startServer(command(context.Background(), line), filepath.Join(dir, "simulator.log"))
	return Simulator{server}, err
}

// AwaitGrants takes the load's Warm or Done.
func (s Simulator) AwaitGrants(ctx context.Context, count int) error {
	return s.server.awaitLog(ctx, fmt.Sprintf("granted %d containers", count))
}

// Pid is the JVM's process id.
func (s Simulator) Pid() int { return s.server.cmd.Process.Pid }

// Close ends it.
func (s Simulator) Close() { s.server.kill() }
