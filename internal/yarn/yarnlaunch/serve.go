package yarnlaunch

import (
	"context"
	"fmt"
	"os"
	"syscall"

	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/internal/cluster/frontenv"
	"github.com/heddle/heddle/internal/hadoop/yarnpb"
)

// Argument makes the NodeManager's executable the launcher of a container.
const Argument = "yarn-container"

// Serve comes early in main. If the process was started with [Argument], it becomes the container's program, so
// that signals and the exit status need nobody to pass them on. Otherwise Serve returns.
func Serve() {
	if len(os.Args) != 2 || os.Args[1] != Argument {
		return
	}
	fmt.Fprintln(os.Stderr, becomeProgram())
	os.Exit(frontenv.Unprepared)
}

// becomeProgram returns only if it fails.
func becomeProgram() error {
	input, err := os.ReadFile(os.Getenv(frontenv.Input))
	if err != nil {
		return fmt.Errorf("read the launch that %s names: %w", frontenv.Input, err)
	}
	launch := Launch{Context: new(yarnpb.ContainerLaunchContext)}
	if err := proto.Unmarshal(input, launch.Context); err != nil {
		return fmt.Errorf("read the launch: %w", err)
	}
	s, err := Prepare(context.Background(), launch)
	if err != nil {
		return err
	}
	return fmt.Errorf("run %s: %w", s.bash, syscall.Exec(s.bash, []string{s.bash, s.path}, s.environment))
}
