package main

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/mapreduce"
)

var (
	control   = flag.String("control", "", "the `folder` through which the test steers the job")
	pace      = flag.Duration("pace", 0, "how long each task dawdles")
	errorSize = flag.Int("error-size", 0, "the length of a failing task's message")
)

// obey notes the start of an attempt, and does what the test has ordered for it.
func obey(t *mapreduce.Task, stage string) error {
	container, err := api.CurrentContainer()
	if err != nil {
		return err
	}
	defer container.Close()
	own := container.Context().GetContainer()
	if own.GetRequestId() == 0 {
		return nil // The ApplicationMaster is sampling.
	}
	if err := noteStart(stage, t.Index(), own.GetNode().GetName()); err != nil {
		return err
	}
	task := fmt.Sprintf("%s-%d", stage, t.Index())
	ordered := func(verb string) bool { return exists(verb+"-"+stage) || exists(verb+"-"+task) }
	time.Sleep(*pace)
	for ordered("hold") {
		t.SetStatus("held")
		select {
		case <-time.After(20 * time.Millisecond):
		case <-t.Context().Done():
			return t.Context().Err()
		}
	}
	switch {
	case ordered("fail"):
		return errors.New("ordered to fail" + strings.Repeat("!", *errorSize))
	case ordered("pair"):
		return meet(filepath.Join(*control, "meeting-"+task))
	default:
		return nil
	}
}

func exists(name string) bool {
	_, err := os.Stat(filepath.Join(*control, name))
	return err == nil
}

func noteStart(stage string, task int, node string) error {
	log, err := os.OpenFile(filepath.Join(*control, stage+".log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(log, task, node)
	return errors.Join(err, log.Close())
}

// meet returns in two processes at one instant, since opening one end of a named
// pipe waits for the other.
func meet(path string) error {
	end := os.O_RDONLY
	if err := syscall.Mkfifo(path, 0o600); errors.Is(err, fs.ErrExist) {
		end = os.O_WRONLY
	} else if err != nil {
		return err
	}
	pipe, err := os.OpenFile(path, end, 0)
	if err != nil {
		return err
	}
	return pipe.Close()
}
