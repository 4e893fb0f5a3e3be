package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cli"
)

type versionView struct {
	Version  string `json:"version"`
	Protocol int    `json:"protocol"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func currentVersion() versionView {
	view := versionView{Version: "(devel)", Protocol: heddlev1.ProtocolVersion, Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
		view.Version = build.Main.Version
	}
	return view
}

func versionCommand() *cobra.Command {
	command := &cobra.Command{Use: "version", Short: "Print the version", Args: cobra.NoArgs}
	asJSON := jsonFlag(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		v := currentVersion()
		if *asJSON {
			return cli.JSON(command.OutOrStdout(), v)
		}
		_, err := fmt.Fprintf(command.OutOrStdout(), "heddle %s (protocol %d, %s, %s)\n", v.Version, v.Protocol, v.Go, v.Platform)
		return err
	}
	return command
}
