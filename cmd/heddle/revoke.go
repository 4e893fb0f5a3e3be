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
	return newGroup("revoke", "Void the credentials of a user or a node",
		revokeOneCommand(identity.User, func(name string) *heddlev1.RevokeRequest {
			return &heddlev1.RevokeRequest{Holder: &heddlev1.RevokeRequest_User{User: name}}
		}),
		revokeOneCommand(identity.Node, func(name string) *heddlev1.RevokeRequest {
			return &heddlev1.RevokeRequest{Holder: &heddlev1.RevokeRequest_Node{Node: name}}
		}),
		flaglessCommand("allow-proxies USER", "Let proxy users act for a revoked user again", cobra.ExactArgs(1), allowProxies),
		revokeListCommand(),
	)
}

func revokeOneCommand(role identity.Role, request func(name string) *heddlev1.RevokeRequest) *cobra.Command {
	command := &cobra.Command{
		Use:   string(role) + " NAME",
		Short: fmt.Sprintf("Void all the credentials that a %s has been given so far", role),
		Args:  cobra.ExactArgs(1),
	}
	return remoteCommand(command, func(ctx context.Context, cluster remote, args []string) error {
		revocation, err := askWith(ctx, cluster, cluster.Revoke, request(args[0]))
		if err != nil {
			return err
		}
		return printf(cluster.stdout, "the credentials issued to %s %s until %s are void\n",
			role, args[0], localTime(revocation.GetTime().AsTime()))
	})
}

func allowProxies(ctx context.Context, cluster remote, args []string) error {
	if _, err := askWith(ctx, cluster, cluster.AllowProxies, args[0]); err != nil {
		return err
	}
	return printf(cluster.stdout, "proxy users may act for %s again; the revoked credentials stay void\n", args[0])
}

type revocationView struct {
	Role           identity.Role `json:"role"`
	Name           string        `json:"name"`
	Time           time.Time     `json:"time"`
	ProxiesAllowed bool          `json:"proxiesAllowed,omitempty"`
}

func revokeListCommand() *cobra.Command {
	command := newCommand("list", "List who has been revoked, and when", cobra.NoArgs)
	return showCommand(command, (*api.Client).Revocations, viewRevocations, func(w io.Writer, list *heddlev1.Revocations) error {
		rows := [][]string{{"ROLE", "NAME", "REVOKED"}}
		for _, v := range viewRevocations(list) {
			rows = append(rows, []string{string(v.Role), v.Name, localTime(v.Time)})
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
