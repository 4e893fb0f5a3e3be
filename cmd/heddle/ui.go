package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"html"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"time"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/client/cli"
)

const sessionLifetime = 12 * time.Hour

func uiCommand() *cobra.Command {
	command := newCommand("ui [ID]", "Open the cluster's web pages, or an application's, signed in", cobra.MaximumNArgs(1))
	printOnly := command.Flags().Bool("print", false, "print the link without opening a browser")
	member := command.Flags().String("resourcemanager", "", "use the one with this `name`, not the leader")
	certificate := command.Flags().Bool("certificate", false, "print the certificate that a browser must trust to show no warning")
	return remoteCommand(command, func(ctx context.Context, cluster remote, args []string) error {
		if *certificate {
			pem, err := ask(ctx, cluster, cluster.BrowserAuthority)
			if err == nil {
				_, err = cluster.stdout.Write(pem)
			}
			return err
		}
		status, err := ask(ctx, cluster, cluster.Cluster)
		if err != nil {
			return err
		}
		site, err := siteOf(status, *member)
		if err != nil {
			return err
		}
		ticket, err := askWith(ctx, cluster, cluster.SignInTicket, sessionLifetime)
		if err != nil {
			return err
		}
		link := site + "/signin?" + url.Values{"ticket": {ticket.GetSecret()}, "app": args}.Encode()
		if err := printf(cluster.stdout, "%s\n", link); err != nil || *printOnly {
			return err
		}
		if err := openBrowser(link); err != nil {
			cluster.display.Note("No browser could be started, so open the link yourself, within two minutes")
		}
		return nil
	})
}

func siteOf(cluster *heddlev1.Cluster, name string) (string, error) {
	name = cmp.Or(name, cluster.GetLeader())
	for _, member := range cluster.GetResourceManagers() {
		if member.GetName() != name {
			continue
		}
		if member.GetHttpUrl() == "" {
			return "", fmt.Errorf("%s has no known web address: set http.listen, and httpURL under resourceManagers, in the configuration", name)
		}
		return member.GetHttpUrl(), nil
	}
	return "", cli.Usagef("the cluster has no ResourceManager named %q", name)
}

// openBrowser passes the link in a private file, since other users of the
// machine can read a command's arguments.
func openBrowser(link string) error {
	opener := "open"
	if runtime.GOOS != "darwin" {
		opener = "xdg-open"
		if os.Getenv("DISPLAY")+os.Getenv("WAYLAND_DISPLAY") == "" {
			return errors.New("there is no display")
		}
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return err
	}
	file := filepath.Join(cache, "heddle", "signin.html")
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	page := fmt.Appendf(nil, `<meta http-equiv="refresh" content="0;url=%s">`, html.EscapeString(link))
	if err := renameio.WriteFile(file, page, 0o600); err != nil {
		return err
	}
	return exec.Command(opener, file).Start()
}

func tokenCommand() *cobra.Command {
	command := newCommand("token", "Print a token with which programs can use the REST API as you", cobra.NoArgs)
	lifetime := command.Flags().Duration("lifetime", 24*time.Hour, "how long it is good for")
	return remoteCommand(command, func(ctx context.Context, cluster remote, _ []string) error {
		if *lifetime <= 0 {
			return cli.Usagef("--lifetime must be above zero")
		}
		token, err := askWith(ctx, cluster, cluster.Token, *lifetime)
		if err != nil {
			return err
		}
		cluster.display.Note("The token expires at " + localTime(token.GetExpires().AsTime()))
		return printf(cluster.stdout, "%s\n", token.GetSecret())
	})
}
