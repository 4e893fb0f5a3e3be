// Package dropin answers to the names hadoop, mapred and yarn, with Hadoop's
// command lines, output and exit codes.
//
// What it cannot do goes to the real Hadoop in $HEDDLE_REAL_HADOOP, or is
// refused by name.
package dropin

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/heddle/heddle/internal/client/cli"
	"github.com/heddle/heddle/internal/client/streamjob"
)

const (
	// hadoopVersion is the release whose behaviour we follow. Tools choose
	// their command lines by it.
	hadoopVersion = "3.4.2"

	realHadoopVariable = "HEDDLE_REAL_HADOOP"

	// exitError is Java's -1, with which Hadoop's tools mostly give up.
	exitError = 255
)

var names = []string{"hadoop", "mapred", "yarn"}

// Answers reports whether a program called by this path stands in for Hadoop.
func Answers(program string) bool { return slices.Contains(names, filepath.Base(program)) }

// Main runs a whole command line, and returns its exit code. Version is Heddle's.
func Main(args []string, version string) int {
	name := filepath.Base(args[0])
	err := dispatch(context.Background(), name, args[1:], version)
	if errors.Is(err, errors.ErrUnsupported) {
		err = cli.WithCode(cli.ExitCode(err), execHadoop(name, args[1:], err))
	}
	return cli.Report(os.Stderr, name, err)
}

func unsupported(words ...string) error {
	return fmt.Errorf("%s: %w", strings.Join(words, " "), errors.ErrUnsupported)
}

func dispatch(ctx context.Context, name string, args []string, version string) error {
	for len(args) > 1 && (args[0] == "--config" || args[0] == "--loglevel") {
		if args[0] == "--config" {
			if err := os.Setenv("HADOOP_CONF_DIR", args[1]); err != nil {
				return err
			}
		}
		args = args[2:]
	}
	if len(args) == 0 || slices.Contains([]string{"-h", "-help", "--help", "help"}, args[0]) {
		fmt.Print(usage)
		return cli.Silent(max(0, 1-len(args)))
	}
	switch command, args := args[0], args[1:]; name + " " + command {
	case "hadoop version", "mapred version", "yarn version":
		_, err := fmt.Printf("Hadoop %s\nThis is Heddle %s, standing in for it.\n", hadoopVersion, version)
		return err
	case "hadoop jar", "yarn jar":
		return runJar(ctx, args)
	case "mapred streaming":
		return runStreaming(ctx, args)
	case "hadoop fs", "hadoop dfs":
		return runFS(ctx, args)
	case "mapred job", "hadoop job":
		return runOnCluster(ctx, command, args, jobActions)
	case "yarn application", "yarn app":
		return runOnCluster(ctx, command, args, applicationActions)
	case "yarn node":
		return runOnCluster(ctx, command, args, nodeActions)
	case "yarn logs":
		return runOnCluster(ctx, command, args, logsActions)
	default:
		return unsupported(command)
	}
}

const usage = `This is Heddle, standing in for Hadoop's commands. It answers:

  hadoop jar *streaming*.jar ARGS    mapred streaming ARGS
  hadoop fs COMMAND                  (-help lists them)
  hadoop version
  mapred job -list [all] | -status ID | -kill ID | -counter ID GROUP NAME
  yarn application -list [-appStates S,...] [-appTypes T,...] | -status ID | -kill ID...
  yarn node -list [-all] [-states S,...] | -status NODE
  yarn logs -applicationId ID [-containerId ID] [-log_files stdout|stderr]

Anything else goes to the Hadoop installed in $` + realHadoopVariable + `.
`

// runJar never opens the jar, so any file of the right name will do.
func runJar(ctx context.Context, args []string) error {
	if len(args) == 0 {
		return cli.WithCode(exitError, errors.New("jar: name the jar"))
	}
	isStreaming := func(word string) bool {
		matches, _ := filepath.Match("*streaming*.jar", filepath.Base(word))
		return matches
	}
	if !isStreaming(args[0]) {
		return unsupported("jar", args[0], "(a Java program)")
	}
	args = args[1:]
	if len(args) > 0 && (args[0] == "streamjob" || args[0] == "org.apache.hadoop.streaming.HadoopStreaming") {
		args = args[1:]
	}
	if len(args) > 0 && !strings.HasPrefix(args[0], "-") {
		return unsupported("jar with", args[0]) // a main class, or another of the jar's tools
	}
	return runStreaming(ctx, args)
}

func runStreaming(ctx context.Context, args []string) error {
	return cli.Silent(streamjob.Hadoop(ctx, args, os.Stdout, os.Stderr))
}

// execHadoop becomes the real Hadoop's command, and returns only if it cannot.
func execHadoop(name string, args []string, refusal error) error {
	home := os.Getenv(realHadoopVariable)
	if home == "" {
		return fmt.Errorf("%w in Heddle; set %s to a Hadoop installation to pass such commands on", refusal, realHadoopVariable)
	}
	program := filepath.Join(home, "bin", name)
	if isPlaceholder(filepath.Join(home, streamingJar)) {
		return fmt.Errorf("%w in Heddle, and %s names Heddle's own commands", refusal, realHadoopVariable)
	}
	// These may name our installation, where Hadoop would look for its jars. And
	// without our variable, no chain of links can lead back here for ever.
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "HADOOP_HOME=") || strings.HasPrefix(entry, realHadoopVariable+"=")
	})
	err := syscall.Exec(program, append([]string{program}, args...), append(env, "HADOOP_HOME="+home))
	return fmt.Errorf("%s: run %s: %w", realHadoopVariable, program, err)
}
