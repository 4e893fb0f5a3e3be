package dropin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/heddle/heddle/internal/client/cli"
	"github.com/heddle/heddle/internal/client/display"
	"github.com/heddle/heddle/internal/client/submit"
	"github.com/heddle/heddle/internal/client/yarnconf"
)

// yarnClients are Hadoop's commands that may call a ResourceManager as a user. So may any class that is named as a command.
var yarnClients = []string{
	"jar", "distcp", "distch", "archive", "gridmix", "pipes", "job", "queue",
	"app", "application", "applicationattempt", "container", "node", "cluster",
}

// callsYARN reports whether a command line, less the options before its command, is to be set up for Heddle's front.
func callsYARN(name string, args []string) bool {
	if name == "hdfs" || len(args) == 0 || strings.HasPrefix(args[0], "-") {
		return false
	}
	// Hadoop's own commands are in lower case.
	return slices.Contains(yarnClients, args[0]) || strings.Contains(args[0], ".") || strings.ToLower(args[0]) != args[0]
}

// runOnFront runs the real Hadoop with a copy of its settings that leads to Heddle, and lasts as long as it does.
// If there is no front to lead to, it says so and reports that it has not run the command.
func runOnFront(ctx context.Context, hadoop *exec.Cmd, home string) (ran bool, _ error) {
	from := cmp.Or(os.Getenv("HADOOP_CONF_DIR"), filepath.Join(home, "etc", "hadoop"))
	if yarnconf.Wrote(from) {
		return false, nil
	}
	if _, err := os.Stat(from); errors.Is(err, os.ErrNotExist) && os.Getenv("HADOOP_CONF_DIR") == "" {
		from = ""
	}
	dir, err := os.MkdirTemp("", "heddle-hadoop-")
	if err != nil {
		return false, err
	}
	defer os.RemoveAll(dir)
	console := display.New(os.Stderr, true)
	if err := configure(ctx, console, yarnconf.Options{Dir: dir, From: from}); err != nil {
		if errors.Is(err, cli.ErrNoClientFile) {
			err = errors.New("no cluster is configured (set HEDDLE_CLUSTER to its client file)")
		} else if !errors.Is(err, yarnconf.ErrFrontOff) {
			return false, fmt.Errorf("set up Hadoop to run its jobs on Heddle: %w", err)
		}
		console.Warn("this runs where Hadoop's own settings say, and not on Heddle: " + err.Error())
		return false, nil
	}
	// Either of these would win over the variable.
	hadoop.Args = withoutConfig(hadoop.Args)
	hadoop.Env = slices.DeleteFunc(hadoop.Env, func(entry string) bool { return strings.HasPrefix(entry, "YARN_CONF_DIR=") })
	hadoop.Env = append(hadoop.Env, "HADOOP_CONF_DIR="+dir)
	return true, runToEnd(hadoop)
}

func configure(ctx context.Context, console display.Display, options yarnconf.Options) error {
	client, _, err := cli.FindAndDial("")
	if err != nil {
		return err
	}
	defer client.Close()
	_, err = submit.Ask(ctx, console, 0, func(ctx context.Context) (yarnconf.Result, error) {
		return yarnconf.Configure(ctx, client, options)
	})
	return err
}

// withoutConfig takes --config from the options between a program and its command.
func withoutConfig(line []string) []string {
	for i := 1; i+1 < len(line) && strings.HasPrefix(line[i], "--"); {
		switch line[i] {
		case "--config":
			line = slices.Delete(line, i, i+2)
		case "--loglevel":
			i += 2
		default:
			i++
		}
	}
	return line
}

// runToEnd passes on the signals that end a command, and gives its exit code as a shell would.
func runToEnd(command *exec.Cmd) error {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGQUIT)
	for _, inherited := range []os.Signal{syscall.SIGHUP, syscall.SIGINT} {
		if !signal.Ignored(inherited) { // As under nohup.
			signal.Notify(signals, inherited)
		}
	}
	command.Stdin, command.Stdout, command.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := command.Start(); err != nil {
		return fmt.Errorf("run Hadoop's %s: %w", command.Path, err)
	}
	go func() {
		for received := range signals {
			_ = command.Process.Signal(received) // It may have ended.
		}
	}()
	if err := command.Wait(); command.ProcessState == nil {
		return err
	}
	if status := command.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return cli.Silent(128 + int(status.Signal()))
	}
	return cli.Silent(command.ProcessState.ExitCode())
}
