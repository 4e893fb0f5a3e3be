package dropin

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/client/cli"
	"github.com/heddle/heddle/internal/client/display"
	"github.com/heddle/heddle/internal/client/submit"
	"github.com/heddle/heddle/internal/hadoop/yarnterms"
)

// An action is one form of a command that asks the cluster, such as "-list".
type action struct {
	flag string
	// least and most bound the words after the flag.
	least, most int
	// modifiers are the other flags that it takes.
	modifiers []string
	run       func(ctx context.Context, s session, words []string) error
}

// A session is a command's connection to the cluster.
type session struct {
	client  *api.Client
	display display.Display
	// flags holds the words that follow each flag.
	flags map[string][]string
	out   *bufio.Writer
}

func runOnCluster(ctx context.Context, command string, args []string, actions []action) error {
	err := func() error {
		_, args, err := genericOptions(args)
		if err != nil {
			return err
		}
		chosen, flags, err := choose(command, args, actions)
		if err != nil {
			return err
		}
		client, _, err := cli.FindAndDial("")
		if errors.Is(err, cli.ErrNoClientFile) {
			return errors.New("no cluster is configured: set HEDDLE_CLUSTER to its client file")
		} else if err != nil {
			return err
		}
		defer client.Close()
		s := session{client, display.New(os.Stderr, true), flags, bufio.NewWriter(os.Stdout)}
		return errors.Join(chosen.run(ctx, s, flags[chosen.flag]), s.out.Flush())
	}()
	if err != nil {
		return cli.WithCode(exitError, err)
	}
	return nil
}

func choose(command string, args []string, actions []action) (action, map[string][]string, error) {
	flags, flag := map[string][]string{}, ""
	for _, arg := range args {
		if _, err := strconv.Atoi(arg); err != nil && strings.HasPrefix(arg, "-") {
			flag = "-" + strings.TrimLeft(arg, "-")
			flags[flag] = append([]string{}, flags[flag]...)
		} else {
			flags[flag] = append(flags[flag], arg)
		}
	}
	for _, a := range actions {
		words, given := flags[a.flag]
		if !given {
			continue
		}
		for _, flag := range slices.Sorted(maps.Keys(flags)) {
			if flag != a.flag && !slices.Contains(a.modifiers, flag) {
				return a, nil, unsupported(command, a.flag, "with", cmp.Or(flag, args[0]))
			}
		}
		if len(words) < a.least || len(words) > a.most {
			return a, nil, fmt.Errorf("%s %s: wrong number of arguments (-help shows the forms)", command, a.flag)
		}
		return a, flags, nil
	}
	return action{}, nil, unsupported(append([]string{command}, args[:min(1, len(args))]...)...)
}

// list returns the items of a flag's comma-separated values, in upper case.
func (s session) list(flag string) []string {
	var items []string
	for item := range strings.SplitSeq(strings.Join(s.flags[flag], ","), ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, strings.ToUpper(item))
		}
	}
	return items
}

// row prints cells, which may hold users' text, in one of Hadoop's formats.
func (s session) row(format string, cells ...string) {
	values := make([]any, len(cells))
	for i, cell := range cells {
		values[i] = cli.Line(cell)
	}
	fmt.Fprintf(s.out, format+"\n", values...)
}

// report prints a title and pairs of label and value.
func (s session) report(title string, fields [][2]string) {
	s.row("%s : ", title)
	for _, field := range fields {
		s.row("\t%s : %s", field[0], field[1])
	}
}

// application takes an application's id or its job's.
func (s session) application(ctx context.Context, id string) (*heddlev1.Application, error) {
	name := id
	if rest, ok := strings.CutPrefix(id, "job_"); ok {
		name = "application_" + rest
	}
	app, err := submit.Ask(ctx, s.display, 0, func(ctx context.Context) (*heddlev1.Application, error) {
		return s.client.Application(ctx, name)
	})
	switch {
	case !errors.Is(err, api.ErrNotFound):
		return app, err
	case name != id:
		return nil, fmt.Errorf("Could not find job %s", id) //nolint:staticcheck // Hadoop's words
	default:
		return nil, fmt.Errorf("Application with id '%s' doesn't exist in RM", id) //nolint:staticcheck // Hadoop's words
	}
}

func (s session) applications(ctx context.Context) ([]*heddlev1.Application, error) {
	return submit.Ask(ctx, s.display, 0, func(ctx context.Context) ([]*heddlev1.Application, error) {
		return s.client.Applications(ctx, true)
	})
}

// kill returns once the application has removed its partial output.
func (s session) kill(ctx context.Context, app *heddlev1.Application) error {
	handle := submit.Attach(s.client, app.GetId(), s.display, 0)
	if err := handle.Kill(ctx); err != nil {
		return err
	}
	_, err := handle.Wait(ctx)
	if _, ended := errors.AsType[*submit.EndedError](err); ended {
		return nil
	}
	return err
}

func ended(app *heddlev1.Application) bool { return yarnterms.FinalStatus(app) != yarnterms.Undefined }

// millis gives zero for a time that has not come.
func millis(stamp *timestamppb.Timestamp) string { return fmt.Sprint(stamp.AsTime().UnixMilli()) }
