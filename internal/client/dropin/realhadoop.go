package dropin

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/heddle/heddle/internal/client/cli"
)

// A script that passes for Hadoop's command may only call ours. The variable counts
// how often a command has been passed on, with room for programs that start others.
const (
	passesVariable = "HEDDLE_HADOOP_PASSES"
	maxPasses      = 8
)

// passOn runs the real Hadoop's command. Unless that needs settings for Heddle's front, this process becomes it.
func passOn(ctx context.Context, name string, args []string, refusal error) error {
	command, _ := shellOptions(args) // It has done so once without an error.
	usesYARN := callsYARN(name, command)
	passes, _ := strconv.Atoi(os.Getenv(passesVariable))
	if err := os.Setenv(passesVariable, strconv.Itoa(passes+1)); err != nil {
		return err
	}
	// These may name our installation, where Hadoop would look for its jars. And
	// without our variable, no chain of links can lead back here for ever.
	home, formerHome := os.Getenv(realHadoopVariable), os.Getenv("HADOOP_HOME")
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "HADOOP_HOME=") && (home != "" || isOurs(formerHome)) || strings.HasPrefix(entry, realHadoopVariable+"=")
	})
	var program string
	switch {
	case home != "" && isOurs(home):
		return fmt.Errorf("%w in Heddle, and %s names Heddle's own commands", refusal, realHadoopVariable)
	case home != "":
		program, env = filepath.Join(home, "bin", name), append(env, "HADOOP_HOME="+home)
	case name == "hdfs":
		program = findHDFS(formerHome)
	}
	if program == "" && usesYARN {
		return fmt.Errorf("%w in Heddle's own commands; set %s to a Hadoop installation, whose Java programs can run their jobs on Heddle",
			refusal, realHadoopVariable)
	}
	if program == "" {
		return fmt.Errorf("%w in Heddle; set %s to a Hadoop installation to pass such commands on", refusal, realHadoopVariable)
	}
	if passes >= maxPasses {
		return fmt.Errorf("%w in Heddle, and %s leads back to Heddle; set %s to a Hadoop installation", refusal, program, realHadoopVariable)
	}
	if usesYARN {
		hadoop := exec.CommandContext(ctx, program, args...)
		hadoop.Env = slices.Clone(env)
		if ran, err := runOnFront(ctx, hadoop, home); ran || err != nil {
			return err
		}
	}
	return cli.WithCode(cli.ExitCode(refusal),
		fmt.Errorf("run Hadoop's %s: %w", program, syscall.Exec(program, append([]string{program}, args...), env)))
}

func isOurs(home string) bool { return isPlaceholder(filepath.Join(home, streamingJar)) }

// findHDFS returns the command that ours hides, if there is one. HDFS itself stays
// Hadoop's, so its administrators' commands must go on working with no setting.
func findHDFS(home string) string {
	dirs := filepath.SplitList(os.Getenv("PATH"))
	if home != "" {
		dirs = append(dirs, filepath.Join(home, "bin"))
	}
	executable, _ := os.Executable()
	self, _ := os.Stat(executable)
	for _, dir := range slices.DeleteFunc(dirs, func(dir string) bool { return !filepath.IsAbs(dir) }) {
		program, err := exec.LookPath(filepath.Join(dir, "hdfs"))
		if err != nil {
			continue
		}
		// Any Heddle's link leads to a program of another name.
		resolved, _ := filepath.EvalSymlinks(program)
		if stat, err := os.Stat(resolved); err == nil && filepath.Base(resolved) == "hdfs" && !os.SameFile(stat, self) {
			return program
		}
	}
	return ""
}
