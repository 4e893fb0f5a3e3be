package main

import (
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/heddle/heddle/internal/client/cli"
	"github.com/heddle/heddle/internal/client/dropin"
)

func hadoopCommand() *cobra.Command {
	group := &cobra.Command{Use: "hadoop", Short: "Stand in for the commands hadoop, hdfs, mapred and yarn"}
	group.AddCommand(&cobra.Command{
		Use:   "install DIR",
		Short: "Make DIR/bin/hadoop, hdfs, mapred and yarn, as links to this program",
		Long: "Make DIR/bin/hadoop, hdfs, mapred and yarn, as links to this program, and an empty\nStreaming jar for the " +
			"tools that look for one. Then put DIR/bin first on PATH.",
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			executable, err := os.Executable()
			if err != nil {
				return err
			}
			dir, err := filepath.Abs(args[0])
			if err != nil {
				return err
			}
			if err := dropin.Install(dir, executable); err != nil {
				return err
			}
			return printf(command.OutOrStdout(), "export PATH=%s:\"$PATH\"\n", cli.ShellWord(filepath.Join(dir, "bin")))
		},
	})
	return group
}
