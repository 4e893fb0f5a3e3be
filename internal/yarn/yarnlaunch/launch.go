// Package yarnlaunch starts a program as YARN's NodeManager would. It runs inside the container, as the user and
// within the container's limits, so a node never reads a user's files or tokens with its own rights.
//
// [Prepare] fetches the launch's resources into a cache and links them into the working folder. It writes the
// tokens, Hadoop's site files and a script for bash. An ApplicationMaster runs that script as its child. Any
// other container begins in [Serve], which gives its process over to the script.
package yarnlaunch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/heddle/heddle/internal/cluster/frontenv"
	"github.com/heddle/heddle/internal/hadoop/ipc/token"
	"github.com/heddle/heddle/internal/hadoop/yarn"
	"github.com/heddle/heddle/internal/hadoop/yarnpb"
)

// Front is the name of the front.
const Front = yarn.Front

// What YARN puts in the working folder.
const (
	tokenFile  = "container_tokens"
	scriptFile = "launch_container.sh"
	tmpFolder  = "tmp"
)

// siteFolder, in the working folder, is the container's HADOOP_CONF_DIR.
const siteFolder = ".hadoop-conf"

// ErrUnprepared is part of every error of [Prepare]. A process that ends for it should exit with
// [frontenv.Unprepared].
var ErrUnprepared = errors.New("cannot launch the container")

// A Launch says what to run.
type Launch struct {
	Context *yarnpb.ContainerLaunchContext
	// Tokens are added to the context's own.
	Tokens []token.Token
	// Environment is set as it is, and the context cannot change it.
	Environment map[string]string
}

// A Script is a launch that is ready to run.
type Script struct {
	bash, path, work, logDir string
	environment              []string
	hasHadoop                bool
}

// Prepare lays out the current container's working folder. Its errors are meant for the application's user.
func Prepare(ctx context.Context, launch Launch) (s *Script, _ error) {
	c, err := currentContainer()
	if err == nil {
		s, err = c.prepare(ctx, launch)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnprepared, err)
	}
	return s, nil
}

func (c container) prepare(ctx context.Context, launch Launch) (*Script, error) {
	s := &Script{path: filepath.Join(c.work, scriptFile), work: c.work, logDir: c.GetLogDir()}
	var err error
	if s.bash, err = exec.LookPath("/bin/bash"); err != nil {
		if s.bash, err = exec.LookPath("bash"); err != nil {
			return nil, errors.New("the node has no bash, which runs YARN's containers")
		}
	}
	if err := refuseUnsupported(launch.Context); err != nil {
		return nil, err
	}
	credentials, err := token.UnmarshalCredentials(launch.Context.GetTokens())
	if err != nil {
		return nil, fmt.Errorf("the launch's tokens: %w", err)
	}
	for _, t := range launch.Tokens {
		credentials.Tokens[t.Service] = t
	}
	siteDir := filepath.Join(c.work, siteFolder)
	if err := writeSite(siteDir, c.variables["HADOOP_CONF_DIR"]); err != nil {
		return nil, fmt.Errorf("the node's Hadoop configuration: %w", err)
	}
	resources, err := parseResources(launch.Context.GetLocalResources(), siteDir)
	if err != nil {
		return nil, err
	}

	fixed, environment, job := c.fixedVariables(), c.inheritedVariables(), map[string]string{}
	maps.Copy(fixed, launch.Environment)
	maps.Copy(environment, fixed)
	environment["HADOOP_CONF_DIR"] = siteDir
	s.hasHadoop = cmp.Or(environment["HADOOP_HOME"], environment["HADOOP_COMMON_HOME"]) != ""
	for _, entry := range launch.Context.GetEnvironment() {
		if _, taken := fixed[entry.GetKey()]; !taken {
			job[entry.GetKey()] = entry.GetValue()
		}
	}
	for _, name := range slices.Sorted(maps.Keys(environment)) {
		s.environment = append(s.environment, name+"="+environment[name])
	}
	java := cmp.Or(javaVersion(job["JAVA_HOME"]), javaVersion(environment["JAVA_HOME"]))
	text, err := script(job, launch.Context.GetCommand(), markers(s.logDir, java))
	if err != nil {
		return nil, err
	}

	// After a restart of the NodeManager the user's cache has another name, and so has the application's.
	p := provider{work: c.work, container: c.GetContainer().GetId(), userCache: c.variables[frontenv.Cache]}
	p.applicationCache = filepath.Join(c.GetServedDir(), "filecache", filepath.Base(p.userCache))
	if p.limit, err = strconv.ParseInt(c.variables[frontenv.CacheLimit], 10, 64); err != nil {
		return nil, fmt.Errorf("the container was not started for the YARN front: %s is not set", frontenv.CacheLimit)
	}
	if err := errors.Join(
		os.MkdirAll(p.applicationCache, 0o700), os.MkdirAll(filepath.Join(c.work, tmpFolder), 0o700),
		os.WriteFile(filepath.Join(c.work, tokenFile), credentials.Marshal(), 0o600), os.WriteFile(s.path, []byte(text), 0o700),
	); err != nil {
		return nil, err
	}
	return s, p.provideAll(ctx, resources, storeEnvironment(environment, job), credentials.Secrets)
}

// refuseUnsupported keeps a launch from running in another way than it asks to.
func refuseUnsupported(launch *yarnpb.ContainerLaunchContext) error {
	if policy := launch.GetContainerRetryContext().GetRetryPolicy(); policy != yarnpb.ContainerRetryPolicy_NEVER_RETRY {
		return fmt.Errorf("the retry policy %s is not supported: a container is never restarted in place", policy)
	}
	for _, entry := range launch.GetEnvironment() {
		if value := entry.GetValue(); entry.GetKey() == "YARN_CONTAINER_RUNTIME_TYPE" && value != "" && value != "default" {
			return fmt.Errorf("YARN_CONTAINER_RUNTIME_TYPE=%.100s is not supported: containers do not run in images", value)
		}
	}
	return nil
}

// Command returns the script's process, not yet started. It writes to this process's stdout and stderr.
func (s *Script) Command() *exec.Cmd {
	command := exec.Command(s.bash, s.path)
	command.Dir, command.Env, command.Stdout, command.Stderr = s.work, s.environment, os.Stdout, os.Stderr
	return command
}

// StderrTail returns the end of the file in the log folder to which frameworks send a program's stderr,
// and any advice about it.
func (s *Script) StderrTail() string {
	const size = 3 << 10
	entries, _ := os.ReadDir(s.logDir) // The program may have removed it.
	for _, entry := range entries {
		if !entry.Type().IsRegular() || !strings.HasSuffix(entry.Name(), "stderr") && !strings.HasSuffix(entry.Name(), ".err") {
			continue
		}
		file, err := os.Open(filepath.Join(s.logDir, entry.Name()))
		if err != nil {
			continue
		}
		_, _ = file.Seek(-size, io.SeekEnd) // A shorter file is read from its start.
		tail, _ := io.ReadAll(io.LimitReader(file, size))
		file.Close()
		if text := strings.TrimSpace(strings.ToValidUTF8(string(tail), "")); text != "" {
			return text + s.advice(text)
		}
	}
	return ""
}

// advice names the setting to change if Java has missed a class of Hadoop's on a node that has no Hadoop.
func (s *Script) advice(stderr string) string {
	if s.hasHadoop || !strings.Contains(stderr, "ClassNotFoundException: org.apache.hadoop.") {
		return ""
	}
	return "\nthe node has no Hadoop: an admin must set its yarn.hadoopHome, or start it with HADOOP_HOME"
}

// ExitCode is a process's exit status, or 128 plus the number of the signal that ended it.
func ExitCode(state *os.ProcessState) int {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return state.ExitCode()
}
