//go:build integration

package frameworks

import (
	"os"

	"github.com/heddle/heddle/test/internal/peers"
)

// The DAG has three vertices: it counts words, and then sorts them by their counts.
func testTez(s *site) {
	s.writeText()
	tez := must(peers.InstallTez(s.t.Context()))(s.t)
	s.files.Write("tez.tar.gz", must(os.ReadFile(tez.Archive))(s.t))
	// Tez's default options for the collector are those of Java 8.
	const java = "--add-opens=java.base/java.lang=ALL-UNNAMED"
	result, app := s.succeed(s.launch([]string{"HADOOP_CLASSPATH=" + tez.ClassPath}, s.hadoop.Command("hadoop"),
		"jar", tez.Examples, "orderedwordcount",
		"-Dtez.lib.uris="+s.path("tez.tar.gz"), "-Dtez.use.cluster.hadoop-libs=true",
		"-Dtez.cluster.additional.classpath.prefix=$HADOOP_MAPRED_HOME/share/hadoop/mapreduce/*",
		"-Dtez.am.launch.cmd-opts="+java, "-Dtez.task.launch.cmd-opts="+java, "-Dtez.runtime.io.sort.mb=8",
		// Otherwise a task reads its neighbours' output from disk, and not from the shuffle service.
		"-Dtez.runtime.optimize.local.fetch=false",
		s.path("in"), s.path("counts"), "2"))
	s.wantText("the client's log", result.Stderr, "DAG completed. FinalState=SUCCEEDED")
	s.wantCounts()
	s.wantText("the application's log", s.logs(app.GetId()), "syslog_dag_")
}
