package dropin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"

	"github.com/heddle/heddle/internal/client/cli"
	"github.com/heddle/heddle/internal/client/fsshell"
	"github.com/heddle/heddle/internal/hadoop/conf"
	"github.com/heddle/heddle/internal/storage/multistore"
)

func runFS(ctx context.Context, args []string) error {
	properties, args, err := genericOptions(args)
	if err != nil {
		return cli.WithCode(exitError, err)
	}
	stores := multistore.New(os.Getenv).WithProperties(properties)
	defer stores.Close()
	ctx, stop := fsshell.Interruptible(ctx)
	defer stop()
	shell := &fsshell.Shell{Stores: stores, Parse: stores.ParseHadoop, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
	if err := shell.Hadoop(ctx, args); err != nil {
		return cli.WithCode(exitError, fmt.Errorf("fs %w", err))
	}
	if shell.Failed() {
		return cli.Silent(cli.ExitFailure)
	}
	return nil
}

// genericOptions takes the leading -D, -conf and -fs off a command line.
func genericOptions(args []string) (properties map[string]string, rest []string, err error) {
	files, defined := conf.New(os.Getenv), map[string]string{}
	for len(args) > 0 {
		option := args[0]
		if joined, ok := strings.CutPrefix(option, "-D"); ok && joined != "" {
			option, args = "-D", append([]string{"-D", joined}, args[1:]...)
		}
		if option != "-D" && option != "-conf" && option != "-fs" {
			break
		}
		if len(args) < 2 {
			return nil, nil, fmt.Errorf("%s needs a value", option)
		}
		switch name, value, ok := strings.Cut(args[1], "="); {
		case option == "-conf":
			err = files.AddFile(args[1])
		case option == "-fs" && args[1] == "local":
			defined["fs.defaultFS"] = "file:///"
		case option == "-fs":
			defined["fs.defaultFS"] = args[1]
		case ok:
			defined[name] = value
		default:
			err = errors.New("-D needs NAME=VALUE")
		}
		if err != nil {
			return nil, nil, err
		}
		args = args[2:]
	}
	properties = map[string]string{}
	for _, name := range files.Names() {
		properties[name] = files.Get(name)
	}
	maps.Copy(properties, defined)
	return properties, args, nil
}
