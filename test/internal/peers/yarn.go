package peers

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/shirou/gopsutil/v4/process"
)

// daemonHeapMebibytes is the long-standing default of YARN's scripts.
const daemonHeapMebibytes = 1000

// isolated starts a command line in a network of its own that has only loopback.
// No setting keeps a MapReduce ApplicationMaster, the shuffle or the load
// simulator from listening on every interface.
var isolated = []string{
	"unshare", "--user", "--map-root-user", "--net", "--uts",
	"sh", "-ec", `PATH=$PATH:/usr/sbin:/sbin; ip link set lo up; hostname localhost; exec "$@"`, "sh",
}

// oneQueue has the capacity scheduler grant all that it can at each heartbeat.
var oneQueue = map[string]string{
	"yarn.scheduler.capacity.root.queues":                                      "default",
	"yarn.scheduler.capacity.root.default.capacity":                            "100",
	"yarn.scheduler.capacity.maximum-am-resource-percent":                      "1",
	"yarn.scheduler.capacity.node-locality-delay":                              "-1",
	"yarn.scheduler.capacity.per-node-heartbeat.maximum-container-assignments": "-1",
	"yarn.scheduler.capacity.per-node-heartbeat.maximum-offswitch-assignments": "1000",
}

// YARN is a ResourceManager and a NodeManager, set up for speed, on the local
// file system. It needs Linux, util-linux and iproute2.
type YARN struct {
	hadoop                       Hadoop
	resourceManager, nodeManager *server
}

// StartYARN starts a cluster that keeps its files in dir.
func StartYARN(ctx context.Context, dir string, cores, nodeMebibytes int) (*YARN, error) {
	y := new(YARN)
	if err := y.start(ctx, dir, cores, nodeMebibytes); err != nil {
		y.Close()
		return nil, fmt.Errorf("start YARN: %w", err)
	}
	return y, nil
}

func (y *YARN) start(ctx context.Context, dir string, cores, nodeMebibytes int) error {
	java, err := exec.LookPath("java")
	if err == nil {
		java, err = filepath.EvalSymlinks(java)
	}
	if err != nil {
		return err
	}
	if y.hadoop, err = installTuned(ctx, dir, yarnSites(dir, cores, nodeMebibytes)); err != nil {
		return err
	}
	// On stderr, the cause of a container's failure reaches the client.
	containerLog := strings.Replace(logSettings, "${peer.log.level}", "WARN", 1)
	if err := os.WriteFile(filepath.Join(y.hadoop.ConfDir, "container-log4j.properties"), []byte(containerLog), 0o666); err != nil {
		return err
	}
	daemon := func(prefix []string, name, class string) (*server, error) {
		cmd := command(context.Background(), slices.Concat(prefix, y.hadoop.tuned(daemonHeapMebibytes, "-Djava.io.tmpdir="+dir, class)))
		// Containers inherit these.
		cmd.Env = append(os.Environ(), "JAVA_HOME="+filepath.Dir(filepath.Dir(java)),
			"HADOOP_CONF_DIR="+y.hadoop.ConfDir, "HADOOP_HOME="+y.hadoop.dir)
		return startServer(cmd, filepath.Join(dir, name+".log"))
	}
	if y.resourceManager, err = daemon(isolated, "resourcemanager",
		"org.apache.hadoop.yarn.server.resourcemanager.ResourceManager"); err != nil {
		return err
	}
	if err := y.resourceManager.awaitLog(ctx, "Transitioned to active state"); err != nil {
		return err
	}
	if y.nodeManager, err = daemon(y.Inside(), "nodemanager", "org.apache.hadoop.yarn.server.nodemanager.NodeManager"); err != nil {
		return err
	}
	return y.nodeManager.awaitLog(ctx, "Registered with ResourceManager")
}

func yarnSites(dir string, cores, nodeMebibytes int) map[string]map[string]string {
	const classPath = "$HADOOP_CONF_DIR,$HADOOP_HOME/jars/*"
	mapred := map[string]string{
		"mapreduce.framework.name":        "yarn",
		"mapreduce.application.classpath": classPath,
		// A small job runs inside its ApplicationMaster.
		"mapreduce.job.ubertask.enable":                         "true",
		"yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms": "100",
	}
	for memory, options := range map[string]string{
		"mapreduce.map.memory.mb":           "mapreduce.map.java.opts",
		"mapreduce.reduce.memory.mb":        "mapreduce.reduce.java.opts",
		"yarn.app.mapreduce.am.resource.mb": "yarn.app.mapreduce.am.command-opts",
	} {
		mapred[memory] = strconv.Itoa(TaskMebibytes)
		mapred[options] = fmt.Sprintf("-Xmx%dm %s", taskHeapMebibytes, collector)
	}
	return map[string]map[string]string{
		"mapred-site.xml":        mapred,
		"capacity-scheduler.xml": oneQueue,
		"yarn-site.xml": {
			"yarn.resourcemanager.hostname": "localhost",
			"yarn.nodemanager.hostname":     "localhost",
			"yarn.application.classpath":    classPath,
			// Containers are granted at heartbeats, which by default are a second apart.
			"yarn.resourcemanager.nodemanagers.heartbeat-interval-ms":  "100",
			"yarn.client.application-client-protocol.poll-interval-ms": "50",
			"yarn.scheduler.minimum-allocation-mb":                     "128",
			"yarn.nodemanager.resource.memory-mb":                      strconv.Itoa(nodeMebibytes),
			"yarn.nodemanager.resource.cpu-vcores":                     strconv.Itoa(cores),
			"yarn.nodemanager.vmem-check-enabled":                      "false",
			"yarn.nodemanager.aux-services":                            "mapreduce_shuffle",
			"yarn.nodemanager.log-dirs":                                filepath.Join(dir, "logs"),
			"yarn.nodemanager.env-whitelist":                           "JAVA_HOME,HADOOP_CONF_DIR,HADOOP_HOME,PATH,LANG,JAVA_TOOL_OPTIONS",

			"yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage": "100",
		},
	}
}

// ConfDir is the HADOOP_CONF_DIR of the cluster's clients.
func (y *YARN) ConfDir() string { return y.hadoop.ConfDir }

// Inside starts a command line in the cluster's network.
func (y *YARN) Inside() []string {
	return []string{"nsenter", "--target", strconv.Itoa(y.ResourceManagerPid()), "--user", "--preserve-credentials", "--net", "--uts"}
}

// Command runs a main class as a client of the cluster.
func (y *YARN) Command(ctx context.Context, args ...string) *exec.Cmd {
	return command(ctx, slices.Concat(y.Inside(), y.hadoop.tuned(daemonHeapMebibytes, args...)))
}

// DistributedShell runs a command in containers, and fails unless all succeed.
func (y *YARN) DistributedShell(ctx context.Context, containers, mebibytes int, shellCommand string) *exec.Cmd {
	return y.Command(ctx, "org.apache.hadoop.yarn.applications.distributedshell.Client",
		"-jar", Distribution{y.hadoop.dir}.Jar("yarn-applications-distributedshell"),
		"-master_memory", "1024", "-timeout", "0",
		"-num_containers", strconv.Itoa(containers), "-container_memory", strconv.Itoa(mebibytes), "-shell_command", shellCommand)
}

// AwaitIdle waits until no container has a process.
func (y *YARN) AwaitIdle(ctx context.Context) error {
	return y.nodeManager.await(ctx, func(context.Context) error {
		children, err := (&process.Process{Pid: int32(y.NodeManagerPid())}).Children()
		if len(children) > 0 {
			return errors.New("containers still run")
		}
		return err
	})
}

// ResourceManagerPid is a process id.
func (y *YARN) ResourceManagerPid() int { return y.resourceManager.cmd.Process.Pid }

// NodeManagerPid is a process id.
func (y *YARN) NodeManagerPid() int { return y.nodeManager.cmd.Process.Pid }

// Close ends the daemons.
func (y *YARN) Close() {
	for _, s := range []*server{y.nodeManager, y.resourceManager} {
		if s != nil {
			s.kill()
		}
	}
}
