package yarnconf

import (
	"net"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/hadoop/ipc/token"
	"github.com/heddle/heddle/internal/hadoop/yarn"
	"github.com/heddle/heddle/internal/hadoop/yarnpb"
)

// tokensFor returns one token under every name by which Java may look for it. That is the
// address dialled, with its host as an IP address unless the settings say otherwise.
func tokensFor(issued *heddlev1.Token, fronts []front, lookUp func(host string) []string) token.Credentials {
	identifier, _ := proto.Marshal(&yarnpb.DelegationTokenIdentifier{ // It cannot fail.
		MaxDate: new(issued.GetExpires().AsTime().UnixMilli()), Bearer: issued.GetIdentifier(),
	})
	var services []string
	for _, f := range fronts {
		host, port, _ := net.SplitHostPort(f.address) // The ResourceManager joined them.
		for _, name := range append(lookUp(host), strings.ToLower(host)) {
			services = append(services, net.JoinHostPort(name, port))
		}
	}
	slices.Sort(services)
	services = slices.Compact(services)

	// The client protocol takes a token whose service contains the address. The history protocol wants
	// it equal, and under Kerberos MapReduce asks for another token unless the alias is equal too.
	credentials := token.Credentials{Tokens: map[string]token.Token{}}
	add := func(alias, kind, service string) {
		credentials.Tokens[alias] = token.Token{Identifier: identifier, Password: issued.GetPassword(), Kind: kind, Service: service}
	}
	add("heddle", yarn.ClientTokenKind, strings.Join(services, ","))
	for _, service := range services {
		add(service, yarn.HistoryTokenKind, service)
	}
	return credentials
}
