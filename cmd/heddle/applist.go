package main

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/client/cli"
)

func appListCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "list", Short: "List the pending and running applications, or search the history", Args: cobra.NoArgs,
		Long: "List the pending and running applications, oldest first.\nWith --all, --state, --since or --until, look among the ended ones too.",
	}
	flags, filter := command.Flags(), new(heddlev1.ApplicationFilter)
	all := flags.Bool("all", false, "add those that have ended")
	flags.StringVar(&filter.User, "user", "", "only this user's")
	flags.StringVar(&filter.Queue, "queue", "", "only those in this queue, or below it")
	flags.StringVar(&filter.Name, "name", "", "only those with this `text` in their name, in any case")
	states := flags.StringSlice("state", nil, "only those in these `states`: "+applicationStates)
	since := momentFlag(command, "since", "only those that had not ended by then")
	until := momentFlag(command, "until", "only those submitted before then")
	var limit uint32
	flags.Func("limit", "only the newest `N`", func(text string) error {
		n, err := strconv.ParseUint(text, 10, 31)
		if err != nil {
			return fmt.Errorf("it must be a whole number from 0 to %d", math.MaxInt32)
		}
		limit = uint32(n)
		return nil
	})
	asJSON := jsonFlag(command)
	return remoteCommand(command, func(ctx context.Context, cluster remote, _ []string) error {
		for _, name := range *states {
			state := heddlev1.ApplicationState_value["APPLICATION_STATE_"+strings.ToUpper(name)]
			if state == 0 {
				return cli.Usagef("there is no state %q; the states are %s", name, applicationStates)
			}
			filter.States = append(filter.States, heddlev1.ApplicationState(state))
		}
		if since.stamp != nil && until.stamp != nil && until.stamp.AsTime().Before(since.stamp.AsTime()) {
			return cli.Usagef("the period ends before it begins")
		}
		filter.Since, filter.Until = since.stamp, until.stamp
		apps, err := search(ctx, cluster, &heddlev1.ListApplicationsRequest{
			Filter: filter, NewestFirst: limit > 0, PageSize: limit,
			IncludeHistory: *all || len(*states) > 0 || since.stamp != nil || until.stamp != nil,
		})
		switch {
		case err != nil:
			return err
		case *asJSON:
			return cli.JSON(cluster.stdout, viewsOf(apps, viewApp))
		default:
			return printApps(cluster.stdout, apps)
		}
	})
}

const applicationStates = "pending, running, succeeded, failed, killed"

// search returns as many matches as the page size, or all if that is zero, oldest first.
// Each page has the whole timeout, since a history may have hundreds.
func search(ctx context.Context, cluster remote, request *heddlev1.ListApplicationsRequest) ([]*heddlev1.Application, error) {
	var apps []*heddlev1.Application
	limit := int(request.GetPageSize())
	for done := false; !done; {
		page, err := askWith(ctx, cluster, cluster.Search, request)
		if err != nil {
			return nil, err
		}
		apps, request.PageToken = append(apps, page.GetApplications()...), page.GetNextPageToken()
		done = request.PageToken == ""
		if limit > 0 && len(apps) >= limit {
			apps, done = apps[:limit], true
		}
	}
	if request.GetNewestFirst() {
		slices.Reverse(apps)
	}
	return apps, nil
}
