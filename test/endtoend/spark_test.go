//go:build integration

package endtoend

import (
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/heddle/heddle/test/internal/harness"
	"github.com/heddle/heddle/test/internal/peers"
)

func TestSparkRunsBesideMapReduce(t *testing.T) {
	t.Parallel()
	python, err := peers.InstallSpark(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	c := harness.New(t).StartDev(harness.DevOptions{Nodes: 2, NodeMemory: "4GiB"})
	c.MustRun("queue", "apply", c.Write("queues.yaml", "queues: [{name: spark, guarantee: 60%}, {name: default, guarantee: 40%}]"))
	job := newProbe(c.Sandbox, "job", "hold")
	client := job.startHeld()

	example := filepath.Join(harness.Root(t), "deploy", "spark")
	spark := c.Start("run", "--queue=spark", "--gang", "--containers=2", "--ports=2", "--memory=2GiB",
		"--file", filepath.Join(example, "spark-on-heddle"), "--file", filepath.Join(example, "primes.py"),
		"--env", "PYSPARK_PYTHON="+python,
		// The optimising compiler would double the cost of so short a job.
		"--env", "JAVA_TOOL_OPTIONS=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
		"--", "./spark-on-heddle", "--conf", "spark.ui.enabled=false", "primes.py", "1000")
	spark.AwaitStderr("Bound MasterWebUI")
	wantRefusalFromPages(t, spark.Stderr())
	spark.AwaitStderr("Successfully registered with master")
	spark.AwaitStderr("Registering app primes")
	spark.AwaitStderr("Successfully stopped SparkContext")
	if result := spark.MustSucceed(); result.Stdout != "1 40\n2 1\n3 42\n5 1\n7 46\n9 38\n" {
		t.Errorf("the primes are miscounted: %v", result)
	}

	if log := spark.Stderr(); !strings.Contains(log, "authentication enabled") || strings.Contains(log, "authentication disabled") {
		t.Errorf("not every Spark process asks for the secret:\n%s", log)
	}

	job.release()
	client.MustSucceed()
	job.assertOutput()
	c.AwaitIdle()
}

func wantRefusalFromPages(t *testing.T, sparkLog string) {
	port := regexp.MustCompile(`service 'MasterUI' on port (\d+)`).FindStringSubmatch(sparkLog)
	if port == nil {
		t.Fatalf("the master's pages have no port:\n%s", sparkLog)
	}
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://127.0.0.1:"+port[1], nil)
	if err != nil {
		t.Fatal(err)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusForbidden {
		t.Errorf("with no secret the master's pages answer %s", response.Status)
	}
}
