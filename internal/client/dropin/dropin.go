// Package dropin answers to the names hadoop, hdfs, mapred and yarn, with
// Hadoop's command lines, output and exit codes.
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

var names = []string{"hadoop", "hdfs", "mapred", "yarn"}

// Answers reports whether a program called by this path stands in for Hadoop.
func Answers(program string) bool { return slices.Contains(names, filepath.Base(program)) }

// Main runs a whole command line, and returns its exit code. Version is Heddle's.
func Main(args []string, version string) int {
	name := filepath.Base(args[0])
	ctx := context.Background()
	err := dispatch(ctx, name, args[1:], version)
	if errors.Is(err, errors.ErrUnsupported) {
		err = passOn(ctx, name, args[1:], err)
	}
	return cli.Report(os.Stderr, name, err)
}

func unsupported(words ...string) error {
	return fmt.Errorf("%s: %w", strings.Join(words, " "), errors.ErrUnsupported)
}

func dispatch(ctx context.Context, name string, args []string, version string) error {
	args, err := shellOptions(args)
	if err != nil {
		return err
	}
	if len(args) == 0 || slices.Contains([]string{"-h", "-help", "--help", "help"}, args[0]) {
		fmt.Print(usage)
		return cli.Silent(max(0, 1-len(args)))
	}
	switch command, args := args[0], args[1:]; name + " " + command {
	case "hadoop version", "hdfs version", "mapred version", "yarn version":
		_, err := fmt.Printf("Hadoop %s\nThis is Heddle %s, standing in for it.\n", hadoopVersion, version)
		return err
	case "hadoop jar", "yarn jar":
		return runJar(ctx, args)
	case "mapred streaming", "hadoop streaming":
		return runStreaming(ctx, args)
	case "hadoop fs", "hadoop dfs", "hdfs dfs":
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

// shellOptions takes off the options that come before a command's name.
func shellOptions(args []string) (rest []string, err error) {
	for len(args) > 1 && err == nil {
		switch args[0] {
		case "--config":
			args, err = args[2:], os.Setenv("HADOOP_CONF_DIR", args[1])
		case "--loglevel":
			args = args[2:]
		case "--debug":
			args = args[1:]
		default:
			return args, nil
		}
	}
	return args, err
}

const usage = `This is Heddle, standing in for Hadoop's commands. It answers:

  hadoop jar *streaming*.jar ARGS    mapred streaming ARGS    hadoop streaming ARGS
  hadoop fs COMMAND                  hdfs dfs COMMAND         (-help lists them)
  hadoop version
  mapred job -list [all] | -status ID | -kill ID | -counter ID GROUP NAME
  yarn application -list [-appStates S,...] [-appTypes T,...] [-appTags T,...] | -status ID | -kill ID...
  yarn node -list [-all] [-states S,...] | -status NODE
  yarn logs -applicationId ID | -containerId ID... [-am N|-1|ALL] [-log_files NAME...] [-size BYTES] [-show_container_log_info]

Anything else goes to the Hadoop installed in $` + realHadoopVariable + `. Its Java jobs, such as
those of "hadoop jar" and "hadoop distcp", run on Heddle if the cluster's YARN front is on.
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
