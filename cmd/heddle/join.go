package main

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/configfile"
	"github.com/heddle/heddle/internal/client/cli"
	"github.com/heddle/heddle/internal/cluster/failover"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/nodemanager"
)

const (
	joinTokenPrefix = "heddle-join1."
	maxJoinToken    = 64 << 10
	joinPatience    = 15 * time.Second
)

func nodeInviteCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "invite HOST", Short: "Print a short-lived token with which a host becomes a node", Args: cobra.ExactArgs(1),
	}
	validFor := command.Flags().Duration("valid-for", 15*time.Minute, "how long the token lasts, up to 24h")
	return remoteCommand(command, func(ctx context.Context, cluster remote, args []string) error {
		invitation, err := ask(ctx, cluster, func(ctx context.Context) (*heddlev1.Invitation, error) {
			return cluster.InviteNode(ctx, args[0], *validFor)
		})
		if err != nil {
			return err
		}
		data, err := proto.Marshal(invitation)
		if err == nil {
			_, err = fmt.Fprintln(cluster.stdout, joinTokenPrefix+base64.RawURLEncoding.EncodeToString(data))
		}
		return err
	})
}

func joinCommand() *cobra.Command {
	command := &cobra.Command{Use: "join < TOKEN", Short: "Trade a token of heddle node invite for this host's node files", Args: cobra.NoArgs}
	dir := command.Flags().String("dir", configDir, "the `folder` to write the credentials and configuration to")
	dataDir := command.Flags().String("data-dir", defaultDataDir, "the `folder` for the node's state")
	port := command.Flags().Int("port", nodePort, "the node's `port`; HTTPS takes the next")
	var reserve nodemanager.ReserveConfig
	reserveFlags(command, &reserve)
	command.RunE = func(command *cobra.Command, _ []string) error {
		e, err := newEnrolment(nil, "", *dataDir)
		if err != nil {
			return err
		}
		addresses, invitee, err := readJoinToken(command.InOrStdin())
		if err != nil {
			return err
		}
		at, err := parseEndpoint(fmt.Sprintf("%s:%d", invitee.Name, *port), nodePort)
		if err != nil {
			return err
		}
		credentialsPath, configPath := filepath.Join(*dir, nodeCredentialsFile), filepath.Join(*dir, nodeConfigFile)
		for _, path := range []string{credentialsPath, configPath} {
			if _, err := os.Lstat(path); err == nil {
				return fmt.Errorf("%s is in the way, and a node's files are never overwritten", path)
			}
		}
		joined, err := redeem(command.Context(), addresses, invitee)
		if err != nil {
			return err
		}
		e.store = joined.GetStore()
		if err := os.MkdirAll(*dir, 0o755); err != nil {
			return err
		}
		if err := renameio.WriteFile(credentialsPath, joined.GetCredentials(), 0o600); err != nil {
			return err
		}
		if err := configfile.Save(configPath, e.nodeConfig(at, joined.GetResourceManagers(), reserve)); err != nil {
			return errors.Join(err, os.Remove(credentialsPath))
		}
		_, err = fmt.Fprintf(command.ErrOrStderr(), "Wrote %s. Start the NodeManager, and it joins as %s.\n", configPath, at.host)
		return err
	}
	return command
}

// readJoinToken takes a token that mail or an editor may have wrapped or re-encoded.
func readJoinToken(r io.Reader) (addresses []string, _ *identity.Credentials, _ error) {
	text, err := io.ReadAll(transform.NewReader(io.LimitReader(r, maxJoinToken), unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return nil, nil, fmt.Errorf("read the token: %w", err)
	}
	encoded, ok := strings.CutPrefix(strings.Join(strings.Fields(string(text)), ""), joinTokenPrefix)
	if !ok {
		return nil, nil, cli.Usagef("standard input must hold the token that heddle node invite printed, which starts with %s", joinTokenPrefix)
	}
	invitation := new(heddlev1.Invitation)
	data, err := base64.RawURLEncoding.DecodeString(encoded)
	if err == nil {
		err = proto.Unmarshal(data, invitation)
	}
	invitee, parseErr := identity.Parse(invitation.GetCredentials())
	if err != nil || parseErr != nil {
		return nil, nil, errors.New("the token is damaged or cut short")
	}
	if expires := invitee.Holder().Expires; time.Now().After(expires) {
		return nil, nil, fmt.Errorf("the token expired at %s: ask for another with heddle node invite", expires.UTC().Format(time.RFC3339))
	}
	return invitation.GetResourceManagers(), invitee, nil
}

func redeem(ctx context.Context, addresses []string, invitee *identity.Credentials) (*heddlev1.JoinResponse, error) {
	leader, err := failover.Dial(addresses, invitee)
	if err != nil {
		return nil, err
	}
	defer leader.Close()
	ctx, cancel := context.WithTimeout(ctx, joinPatience)
	defer cancel()
	joined, err := failover.Call(ctx, leader, func(ctx context.Context, conn grpc.ClientConnInterface) (*heddlev1.JoinResponse, error) {
		return heddlev1.NewJoinServiceClient(conn).Join(ctx, &heddlev1.JoinRequest{})
	})
	if err != nil {
		return nil, errors.New(status.Convert(err).Message())
	}
	return joined, nil
}
