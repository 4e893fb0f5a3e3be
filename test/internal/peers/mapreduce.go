package peers

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
)

const (
	// TaskMebibytes is the memory of each of Hadoop's tasks in a benchmark.
	TaskMebibytes = 2048
	// taskHeapMebibytes is the usual four fifths.
	taskHeapMebibytes = TaskMebibytes * 4 / 5
	// collector is the JVM's best for throughput.
	collector = "-XX:+UseParallelGC"
)

// installTuned installs Hadoop with YARN, the examples and the load simulator,
// and writes site files in dir: these, and settings that any benchmark wants.
func installTuned(ctx context.Context, dir string, sites map[string]map[string]string) (Hadoop, error) {
	distribution, err := InstallDistribution(ctx)
	if err != nil {
		return Hadoop{}, err
	}
	h := Hadoop{dir: distribution.Home, ConfDir: filepath.Join(dir, "conf")}
	all := map[string]map[string]string{
		"core-site.xml": {
			"hadoop.tmp.dir":          filepath.Join(dir, "tmp"),
			"io.file.buffer.size":     "131072",
			"file.bytes-per-checksum": "65536",
		},
		"mapred-site.xml": {
			"mapreduce.jobtracker.staging.root.dir": filepath.Join(dir, "staging"),
			"yarn.app.mapreduce.am.staging-dir":     filepath.Join(dir, "staging"),
			// The defaults would leave a client asleep for seconds after its job.
			"mapreduce.client.completion.pollinterval":      "50",
			"mapreduce.client.progressmonitor.pollinterval": "50",
			// Every core is busy, so a second copy or a waiting reducer would only be in the way.
			"mapreduce.map.speculative":                    "false",
			"mapreduce.reduce.speculative":                 "false",
			"mapreduce.job.reduce.slowstart.completedmaps": "1",
			// A map spills once, and a reducer keeps what it fetches in memory.
			"mapreduce.map.sort.spill.percent":      "0.95",
			"mapreduce.task.io.sort.factor":         "100",
			"mapreduce.reduce.input.buffer.percent": "0.7",
			"mapreduce.reduce.memory.totalbytes":    strconv.Itoa(taskHeapMebibytes << 20),
		},
	}
	for name, site := range sites {
		if all[name] == nil {
			all[name] = map[string]string{}
		}
		maps.Copy(all[name], site)
	}
	err = os.MkdirAll(h.ConfDir, 0o777)
	for name, site := range all {
		err = errors.Join(err, WriteSite(filepath.Join(h.ConfDir, name), site))
	}
	return h, err
}

// tuned is the command line of a JVM with both its compilers.
func (h Hadoop) tuned(heapMebibytes int, args ...string) []string {
	return slices.Concat([]string{"java", fmt.Sprintf("-Xmx%dm", heapMebibytes), collector}, h.options(), args)
}

// A LocalRunner runs MapReduce jobs in one JVM, with no YARN, set up for speed.
type LocalRunner struct {
	hadoop Hadoop
	cores  int
}

// NewLocalRunner returns one that keeps its files in dir, and runs a task a core.
func NewLocalRunner(ctx context.Context, dir string, cores int) (LocalRunner, error) {
	hadoop, err := installTuned(ctx, dir, map[string]map[string]string{"mapred-site.xml": {
		"mapreduce.local.map.tasks.maximum":    strconv.Itoa(cores),
		"mapreduce.local.reduce.tasks.maximum": strconv.Itoa(cores),
	}})
	hadoop.LogLevel = "WARN"
	return LocalRunner{hadoop, cores}, err
}

// Command runs a main class.
func (r LocalRunner) Command(ctx context.Context, args ...string) *exec.Cmd {
	return command(ctx, r.hadoop.tuned(r.cores*TaskMebibytes, args...))
}

func command(ctx context.Context, line []string) *exec.Cmd {
	return exec.CommandContext(ctx, line[0], line[1:]...)
}
