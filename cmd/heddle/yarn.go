package main

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/heddle/heddle/internal/client/cli"
	"github.com/heddle/heddle/internal/client/yarnconf"
)

func yarnCommand() *cobra.Command {
	command := &cobra.Command{Use: "yarn", Short: "Run Spark, Flink, Tez and Java MapReduce on the cluster"}
	command.AddCommand(yarnConfigureCommand())
	return command
}

func yarnConfigureCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "configure DIR", Short: "Write a HADOOP_CONF_DIR with which YARN's clients use the cluster as you", Args: cobra.ExactArgs(1),
		Long: `Write a HADOOP_CONF_DIR with which YARN's clients use the cluster as you.

DIR gets site files and a token, which only you may read. Run the command again
to replace the token, or when the ResourceManagers have changed. The other
settings in DIR then stay.`,
	}
	var options yarnconf.Options
	command.Flags().StringVar(&options.From, "from", "", "keep the other settings in this `folder`, such as those of HDFS")
	command.Flags().DurationVar(&options.Lifetime, "lifetime", yarnconf.DefaultLifetime, "how long the token is good for")
	return remoteCommand(command, func(ctx context.Context, cluster remote, args []string) (err error) {
		if options.Lifetime <= 0 {
			return cli.Usagef("--lifetime must be above zero")
		}
		// Any other folder's files would be copied too, and Spark would ship them.
		if options.From != "" && !yarnconf.HasSettings(options.From) {
			return cli.Usagef("--from takes a folder with Hadoop's site files, such as core-site.xml, and %s has none", options.From)
		}
		if options.Dir, err = filepath.Abs(args[0]); err != nil {
			return err
		}
		result, err := ask(ctx, cluster, func(ctx context.Context) (yarnconf.Result, error) {
			return yarnconf.Configure(ctx, cluster.Client, options)
		})
		if err != nil {
			return err
		}
		for _, note := range append(result.Notes, "The token expires at "+result.Expires.Local().Format(time.RFC3339)) {
			cluster.display.Note(note)
		}
		_, err = fmt.Fprintln(cluster.stdout, "export HADOOP_CONF_DIR="+cli.ShellWord(options.Dir))
		return err
	})
}
