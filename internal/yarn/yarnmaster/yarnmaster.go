// Package yarnmaster is the ApplicationMaster of an application that was submitted through the YARN
// front. It runs the framework's own master as its child, and serves it YARN's master protocol on
// loopback. It alone holds the stream to the leader, so Java neither sees a change of leader nor has
// to keep Heddle's pace.
//
// When Java unregisters, the final status is recorded as the application's decision before Java gets
// its answer. Java then deletes its staging folder, after which no attempt could run the job again. An
// attempt that finds a decision therefore starts no Java, and only finishes the application.
package yarnmaster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/internal/cluster/frontenv"
	"github.com/heddle/heddle/internal/hadoop/ipc/token"
	"github.com/heddle/heddle/internal/hadoop/yarn"
	"github.com/heddle/heddle/internal/yarn/yarnhistory"
	"github.com/heddle/heddle/internal/yarn/yarnlaunch"
)

// Argument makes the NodeManager's executable such an ApplicationMaster.
const Argument = "yarn-master"

// Serve returns at once unless the process was started with [Argument]. Then it runs one attempt, and exits.
func Serve() {
	if len(os.Args) != 2 || os.Args[1] != Argument {
		return
	}
	// Java gets the signal too. This process must outlast it, or the node would cut its shutdown hooks short.
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	err := runAttempt(ctx)
	terminated := ctx.Err() != nil
	stop()
	if terminated {
		// To die of a signal tells the node that the application is not to blame.
		_ = syscall.Kill(os.Getpid(), syscall.SIGTERM)
		time.Sleep(time.Second)
	}
	if err != nil && !errors.Is(err, api.ErrReplaced) {
		fmt.Fprintln(os.Stderr, err)
		if errors.Is(err, yarnlaunch.ErrUnprepared) {
			os.Exit(frontenv.Unprepared)
		}
		os.Exit(1)
	}
	os.Exit(0)
}

func runAttempt(ctx context.Context) error {
	container, err := api.CurrentContainer()
	if err != nil {
		return err
	}
	defer container.Close()
	master, err := api.ConnectMaster(ctx, container)
	if err != nil {
		return err
	}
	defer master.Close()
	dir, err := os.Getwd()
	if err != nil {
		return err
	}
	own := container.Context().GetContainer()
	listener, err := net.Listen("tcp", net.JoinHostPort(container.Context().GetListenHost(), "0"))
	if err != nil {
		return err
	}
	host, _, _ := net.SplitHostPort(own.GetNode().GetAddress()) // The ResourceManager has checked it.
	a := newAttempt(own, master, container)
	a.page = newPageProxy(net.JoinHostPort(host, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)), own.GetApplicationId())
	go a.page.serve(ctx, listener)
	a.dir, a.clientKey = dir, []byte(os.Getenv(yarn.ClientKeyVariable))
	a.prepare = func(ctx context.Context, scheduler string, login token.Token) (script, error) {
		return prepare(ctx, login, map[string]string{
			yarn.SchedulerVariable: scheduler, yarn.ProxyVariable: a.page.address, yarnhistory.Variable: filepath.Join(dir, historyFolder),
		})
	}
	return a.run(ctx)
}

// prepare fetches what the submission names, and writes the script that starts Java.
func prepare(ctx context.Context, own token.Token, environment map[string]string) (script, error) {
	file, err := os.ReadFile(yarn.SubmissionFile)
	if err != nil {
		return nil, fmt.Errorf("read the submission: %w", err)
	}
	submission, err := yarn.UnpackSubmission(file, os.Getenv(yarn.SecretsVariable))
	if err != nil {
		return nil, fmt.Errorf("read the submission: %w", err)
	}
	// Frameworks put this before the links in their pages, which the proxy serves at its root.
	environment["APPLICATION_WEB_PROXY_BASE"] = ""
	return yarnlaunch.Prepare(ctx,
		yarnlaunch.Launch{Context: submission.GetAmContainerSpec(), Tokens: []token.Token{own}, Environment: environment})
}
