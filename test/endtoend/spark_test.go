//go:build integration

package endtoend

import (
	"path/filepath"
	"testing"

	"github.com/heddle/heddle/test/harness"
	"github.com/heddle/heddle/test/peers"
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
	spark.AwaitStderr("Successfully registered with master")
	spark.AwaitStderr("Registering app primes")
	spark.AwaitStderr("Successfully stopped SparkContext")
	if result := spark.MustSucceed(); result.Stdout != "1 40\n2 1\n3 42\n5 1\n7 46\n9 38\n" {
		t.Errorf("the primes are miscounted: %v", result)
	}

	job.release()
	client.MustSucceed()
	job.assertOutput()
	c.AwaitIdle()
}
