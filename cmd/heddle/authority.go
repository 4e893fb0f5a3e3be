package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"
	"google.golang.org/grpc"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/failover"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/resourcemanager"
)

const retirementPatience = 30 * time.Second

func authorityCommand() *cobra.Command {
	group := &cobra.Command{Use: "authority", Short: "Replace the cluster's signing key, in three steps"}
	configPath := group.PersistentFlags().String("config", resourceManagerFile, "a ResourceManager's YAML `file`, which names the authority")
	for _, step := range []struct {
		use, short string
		change     func(*identity.Authority) error
		then       string
	}{
		{use: "status", short: "Say which keys sign and are trusted"},
		{"add-key", "Make a new key, which is trusted but signs nothing yet", (*identity.Authority).AddKey,
			"Then run 'heddle authority use-key'."},
		{"use-key", "Sign with the new key, and still trust the old", (*identity.Authority).UseKey,
			"Run 'heddle authority retire-key' when every node has been up, every user has run 'heddle renew', " +
				"and the applications submitted so far have ended."},
		{"retire-key", "Void all that the old key signed", (*identity.Authority).RetireKey,
			"Replace your backup of it too."},
	} {
		command := &cobra.Command{Use: step.use, Short: step.short, Args: cobra.NoArgs}
		retires, force := step.use == "retire-key", false
		if retires {
			command.Flags().BoolVar(&force, "force", false, "do not ask the cluster what still needs the old key")
		}
		group.AddCommand(command)
		command.RunE = func(command *cobra.Command, _ []string) error {
			config, err := loadManagerConfig(*configPath)
			if err != nil {
				return err
			}
			authority, err := identity.LoadAuthority(config.Authority)
			if err != nil {
				return err
			}
			if retires && !force && authority.MayRetire() {
				if err := checkRetirement(command.Context(), config, authority); err != nil {
					return fmt.Errorf("%w\nNothing was changed. --force retires the key all the same, as after a leak", err)
				}
			}
			if step.change != nil {
				if err := changeAuthority(authority, config.Authority, step.change); err != nil {
					return err
				}
				command.PrintErrf("Copy %s to every other ResourceManager, which reads it with no restart. %s\n", config.Authority, step.then)
			}
			_, err = fmt.Fprintln(command.OutOrStdout(), authority)
			return err
		}
	}
	return group
}

// checkRetirement asks the leader what retiring the old key would break.
func checkRetirement(ctx context.Context, config resourcemanager.Config, authority *identity.Authority) error {
	credentials, err := identity.Load(config.Credentials, identity.ResourceManager)
	if err != nil {
		return err
	}
	if err := authority.Refresh(credentials); err != nil {
		return err
	}
	addresses := viewsOf(config.ResourceManagers, func(member resourcemanager.Member) string { return member.Address })
	if len(addresses) == 0 {
		addresses = []string{config.Listen}
	}
	leader, err := failover.Dial(addresses, credentials)
	if err != nil {
		return err
	}
	defer leader.Close()
	ctx, cancel := context.WithTimeout(ctx, retirementPatience)
	defer cancel()
	check := func(ctx context.Context, conn grpc.ClientConnInterface) (*heddlev1.CheckRetirementResponse, error) {
		return heddlev1.NewAuthorityServiceClient(conn).CheckRetirement(ctx, &heddlev1.CheckRetirementRequest{Keys: authority.String()})
	}
	response, err := failover.Call(ctx, leader, check)
	if err != nil {
		return fmt.Errorf("the cluster cannot say what still needs the old key: %w", err)
	}
	if obstacles := response.GetObstacles(); len(obstacles) > 0 {
		return fmt.Errorf("the old key is still needed:\n  %s", strings.Join(obstacles, "\n  "))
	}
	return nil
}

func changeAuthority(authority *identity.Authority, path string, change func(*identity.Authority) error) error {
	if err := change(authority); err != nil {
		return err
	}
	data, err := authority.PEM()
	if err != nil {
		return err
	}
	return replaceSecret(path, data)
}

func renewCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "renew", Short: "Trade your credentials for ones from the cluster's present signing key", Args: cobra.NoArgs,
	}
	return remoteCommand(command, func(ctx context.Context, cluster remote, _ []string) error {
		config, err := api.LoadClientConfig(cluster.clientFile)
		if err != nil {
			return err
		}
		renewed, err := ask(ctx, cluster, cluster.RenewCredentials)
		if err != nil {
			return err
		}
		credentials, err := identity.Parse(renewed.GetPem())
		if err != nil {
			return err
		}
		if err := replaceSecret(config.Credentials, renewed.GetPem()); err != nil {
			return err
		}
		_, err = fmt.Fprintf(cluster.stdout, "%s is renewed, and expires at %s\n",
			config.Credentials, credentials.Holder().Expires.Local().Format(time.RFC3339))
		return err
	})
}

// replaceSecret keeps the file's owner and mode, so that root can do it for a service.
func replaceSecret(path string, data []byte) error {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	old, err := os.Stat(path)
	if err != nil {
		return err
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(old.Mode().Perm()))
	if err != nil {
		return err
	}
	defer file.Cleanup() //nolint:errcheck // It has nothing to do after a success.
	owner := old.Sys().(*syscall.Stat_t)
	if err := file.Chown(int(owner.Uid), int(owner.Gid)); err != nil {
		return err
	}
	if _, err := file.Write(data); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}
