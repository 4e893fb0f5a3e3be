package main

import (
	"runtime"

	"github.com/spf13/cobra"

	"github.com/heddle/heddle/internal/base/version"
	"github.com/heddle/heddle/internal/client/cli"
)

type versionView struct {
	Version  string `json:"version"`
	Commit   string `json:"commit"`
	Protocol uint32 `json:"protocol"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func currentVersion() versionView {
	return versionView{
		Version: version.Release(), Commit: version.Commit(), Protocol: version.Protocols().Newest,
		Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH,
	}
}

func versionCommand() *cobra.Command {
	command := newCommand("version", "Print the version", cobra.NoArgs)
	asJSON := jsonFlag(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		v := currentVersion()
		if *asJSON {
			return cli.JSON(command.OutOrStdout(), v)
		}
		return printf(command.OutOrStdout(), "heddle %s (protocol %d, %s, %s, commit %s)\n",
			v.Version, v.Protocol, v.Go, v.Platform, v.Commit)
	}
	return command
}
