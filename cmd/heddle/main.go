// Heddle runs batch work on a shared cluster, or on this machine.
package main

import (
	"context"
	"os"

	"github.com/heddle/heddle/internal/cli"
	"github.com/heddle/heddle/nodemanager"
)

func main() {
	nodemanager.Init()
	os.Exit(cli.Report(os.Stderr, "heddle", cli.Execute(context.Background(), rootCommand(), os.Args[1:])))
}
