package dropin

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/heddle/heddle/internal/client/cli"
	"github.com/heddle/heddle/internal/client/fsshell"
	"github.com/heddle/heddle/internal/hadoop/conf"
	"github.com/heddle/heddle/internal/mr/jobstores"
	"github.com/heddle/heddle/internal/mr/streaming/spec"
)

func runFS(ctx context.Context, args []string) error {
	properties, args, err := genericOptions(args)
	if err != nil {
		return cli.WithCode(exitError, err)
	}
	stores := jobstores.New().WithProperties(properties)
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

// genericOptions takes the options that all of Hadoop's tools share off the front
// of a command line. Those that concern only jobs have no effect.
func genericOptions(args []string) (properties map[string]string, rest []string, err error) {
	files, defined, defaultFS := conf.New(os.Getenv), map[string]string{}, ""
	for len(args) > 0 && strings.HasPrefix(args[0], "-") {
		option, value, joined := strings.Cut(strings.TrimLeft(args[0], "-"), "=")
		if setting, ok := strings.CutPrefix(args[0], "-D"); ok && option != "D" {
			option, value, joined = "D", setting, true
		}
		if !slices.Contains([]string{"D", "conf", "fs", "jt", "files", "archives", "libjars"}, option) {
			break
		}
		args = args[1:]
		if !joined {
			if len(args) == 0 {
				return nil, nil, fmt.Errorf("-%s needs a value", option)
			}
			value, args = args[0], args[1:]
		}
		value = spec.Unquote(value)
		switch name, setting, isSetting := strings.Cut(value, "="); {
		case option == "conf":
			if err := files.AddFile(value); err != nil {
				return nil, nil, err
			}
		case option == "fs":
			defaultFS = cmp.Or(defaultFS, value)
		case option == "D" && isSetting:
			defined[strings.TrimSpace(name)] = setting
		case option == "D":
			fmt.Fprintf(os.Stderr, "Warning: -D %q has no \"=\" and no effect\n", value)
		}
	}
	properties = map[string]string{}
	for _, name := range files.Names() {
		properties[name] = files.Get(name)
	}
	if defaultFS == "local" {
		defaultFS = "file:///"
	}
	if defaultFS != "" {
		properties[spec.DefaultFS] = defaultFS
	}
	maps.Copy(properties, defined)
	return properties, args, nil
}
