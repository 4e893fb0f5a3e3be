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
	trace := fmt.Appendf(nil, `{"num.nodes": %d, "num.racks": 1}
		{"job.count": "%d", "job.start.ms": "0", "job.queue.name": "default", "am.type": "mapreduce",
		 "job.tasks": [{"count": "%d", "container.duration.ms": "1", "container.type": "map"}]}`,
		load.Nodes, load.Applications, 2*load.Done/load.Applications)
	source, traceFile := filepath.Join(dir, "Simulate.java"), filepath.Join(dir, "trace.json")
	if err := errors.Join(os.WriteFile(source, simulateSource, 0o666), os.WriteFile(traceFile, trace, 0o666)); err != nil {
		return Simulator{}, err
	}
	hadoop.LogLevel = "WARN" // INFO writes several lines a container.
	line := slices.Concat(isolated, hadoop.tuned(2*TaskMebibytes, "-Djava.io.tmpdir="+dir, source, fmt.Sprintf("%d,%d", load.Warm, load.Done),
		"-tracetype", "SLS", "-tracelocation", traceFile, "-output", filepath.Join(dir, "output")))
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
