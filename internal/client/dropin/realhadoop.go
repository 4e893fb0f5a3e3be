package dropin

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// execHadoop becomes the real Hadoop's command, and returns only if it cannot.
func execHadoop(name string, args []string, refusal error) error {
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
	if program == "" {
		return fmt.Errorf("%w in Heddle; set %s to a Hadoop installation to pass such commands on", refusal, realHadoopVariable)
	}
	return fmt.Errorf("run Hadoop's %s: %w", program, syscall.Exec(program, append([]string{program}, args...), env))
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
