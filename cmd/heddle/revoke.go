package main

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/client/cli"
	"github.com/heddle/heddle/internal/cluster/identity"
)

func revokeCommand() *cobra.Command {
	group := &cobra.Command{Use: "revoke", Short: "Void the credentials of a user or a node"}
	group.AddCommand(
		revokeOneCommand(identity.User, func(name string) *heddlev1.RevokeRequest {
			return &heddlev1.RevokeRequest{Holder: &heddlev1.RevokeRequest_User{User: name}}
		}),
		revokeOneCommand(identity.Node, func(name string) *heddlev1.RevokeRequest {
			return &heddlev1.RevokeRequest{Holder: &heddlev1.RevokeRequest_Node{Node: name}}
		}),
		allowProxiesCommand(),
		revokeListCommand(),
	)
	return group
}

func revokeOneCommand(role identity.Role, request func(name string) *heddlev1.RevokeRequest) *cobra.Command {
	command := &cobra.Command{
		Use:   string(role) + " NAME",
		Short: fmt.Sprintf("Void all the credentials that a %s has been given so far", role),
		Args:  cobra.ExactArgs(1),
	}
	return remoteCommand(command, func(ctx context.Context, cluster remote, args []string) error {
		revocation, err := ask(ctx, cluster, func(ctx context.Context) (*heddlev1.Revocation, error) {
			return cluster.Revoke(ctx, request(args[0]))
		})
		if err != nil {
			return err
		}
		_, err = fmt.Fprintf(cluster.stdout, "the credentials issued to %s %s until %s are void\n",
			role, args[0], revocation.GetTime().AsTime().Local().Format(time.RFC3339))
		return err
	})
}

func allowProxiesCommand() *cobra.Command {
	command := &cobra.Command{Use: "allow-proxies USER", Short: "Let proxy users act for a revoked user again", Args: cobra.ExactArgs(1)}
	return remoteCommand(command, func(ctx context.Context, cluster remote, args []string) error {
		_, err := ask(ctx, cluster, func(ctx context.Context) (*heddlev1.Revocation, error) { return cluster.AllowProxies(ctx, args[0]) })
		if err != nil {
			return err
		}
		_, err = fmt.Fprintf(cluster.stdout, "proxy users may act for %s again; the revoked credentials stay void\n", args[0])
		return err
	})
}

type revocationView struct {
	Role           identity.Role `json:"role"`
	Name           string        `json:"name"`
	Time           time.Time     `json:"time"`
	ProxiesAllowed bool          `json:"proxiesAllowed,omitempty"`
}

func revokeListCommand() *cobra.Command {
	command := &cobra.Command{Use: "list", Short: "List who has been revoked, and when", Args: cobra.NoArgs}
	return showCommand(command, (*api.Client).Revocations, viewRevocations, func(w io.Writer, list *heddlev1.Revocations) error {
		rows := [][]string{{"ROLE", "NAME", "REVOKED"}}
		for _, v := range viewRevocations(list) {
			rows = append(rows, []string{string(v.Role), v.Name, v.Time.Local().Format(time.RFC3339)})
		}
		return cli.Table(w, rows)
	})
}

func viewRevocations(list *heddlev1.Revocations) []revocationView {
	as := func(role identity.Role) func(*heddlev1.Revocation) revocationView {
		return func(r *heddlev1.Revocation) revocationView {
			return revocationView{role, r.GetName(), r.GetTime().AsTime(), r.GetProxiesAllowed()}
		}
	}
	return append(viewsOf(list.GetUsers(), as(identity.User)), viewsOf(list.GetNodes(), as(identity.Node))...)
}
