package consensus

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/raft"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const (
	// maxMembers leaves a cluster of five room to add before it removes.
	maxMembers   = 7
	catchUpCheck = 10 * time.Millisecond
)

// A Member is one ResourceManager of the cluster.
type Member struct {
	Name, Address string
	// Joining is set while it copies the log, and has no vote.
	Joining bool
}

// server gives Raft the name as part of the address, which is all that Raft
// passes on when it dials.
func (m Member) server() raft.Server {
	return raft.Server{ID: raft.ServerID(m.Name), Address: raft.ServerAddress(m.Name + "@" + m.Address)}
}

// memberAt undoes [Member.server]. The configuration overrides the log on an
// address, so that a ResourceManager can move.
func (c Config) memberAt(target raft.ServerAddress) Member {
	m := Member{Name: string(target)}
	if at := strings.LastIndexByte(m.Name, '@'); at >= 0 {
		m.Name, m.Address = m.Name[:at], m.Name[at+1:]
	}
	m.Address = cmp.Or(c.Addresses[m.Name], m.Address)
	return m
}

func (c Config) members(configuration raft.Configuration) (members []Member) {
	for _, server := range configuration.Servers {
		member := c.memberAt(server.Address)
		member.Joining = server.Suffrage != raft.Voter
		members = append(members, member)
	}
	return members
}

// Members returns the members as far as this one knows, in the order they joined.
func (n *Node) Members() []Member {
	return n.config.members(n.raft.GetConfiguration().Configuration())
}

// Member returns the member of that name.
func (n *Node) Member(name string) (_ Member, ok bool) {
	members := n.Members()
	if at := slices.IndexFunc(members, func(m Member) bool { return m.Name == name }); at >= 0 {
		return members[at], true
	}
	return Member{}, false
}

// Alone reports whether no other member exists that could become leader.
func (n *Node) Alone() bool {
	members := n.Members()
	return len(members) == 1 && members[0].Name == n.config.Credentials.Name
}

func refusal(format string, args ...any) error {
	return status.Errorf(codes.FailedPrecondition, format, args...)
}

// change waits for a change of members. Raft fails one only for want of the lead.
func change(ctx context.Context, future raft.Future) error {
	if err := await(ctx, future); err != nil {
		return status.Error(codes.Unavailable, err.Error())
	}
	return nil
}

// Add makes a running ResourceManager a member with no vote, if it reads the log's
// format. The leader then has it copy the log, and gives it a vote.
//
// The errors of calls that change the members are gRPC statuses.
func (n *Node) Add(ctx context.Context, newcomer Member, format uint32) error {
	n.changing.Lock()
	defer n.changing.Unlock()
	name, members := newcomer.Name, n.Members()
	for _, m := range members {
		if m.Name == name && m.Address == newcomer.Address {
			return nil
		}
		if m.Name == name || m.Address == newcomer.Address {
			return refusal("%s is a member at %s: remove it first, or choose another name and address", m.Name, m.Address)
		}
	}
	if listed := n.config.Addresses[name]; listed != "" && listed != newcomer.Address {
		return refusal("the leader's resourceManagers has %s at %s: give the new ResourceManager a new name", name, listed)
	}
	if len(members) >= maxMembers {
		return refusal("a cluster may have %d ResourceManagers at most: remove one first", maxMembers)
	}
	theirs, err := n.layer.greet(ctx, newcomer, nil)
	if err != nil {
		return refusal("%s must be running, with an empty dataDir and join: true, but: %v", name, err)
	}
	if theirs.Format < format {
		return refusal("%s reads format %d at most, and the cluster writes %d: upgrade it first", name, theirs.Format, format)
	}
	n.transport.forget(name)
	server := newcomer.server()
	return change(ctx, n.raft.AddNonvoter(server.ID, server.Address, 0, callTimeout))
}

// AwaitVote waits until a member that was added has a vote.
func (n *Node) AwaitVote(ctx context.Context, name string) error {
	for {
		switch m, ok := n.Member(name); {
		case n.raft.State() != raft.Leader:
			return status.Error(codes.Unavailable, raft.ErrLeadershipLost.Error())
		case !ok:
			return refusal("%s has been removed meanwhile", name)
		case !m.Joining:
			return nil
		case !sleep(ctx, catchUpCheck):
			return status.Errorf(codes.Unavailable, "%s is still copying the log", name)
		}
	}
}

// Remove takes a member out, unless the rest could not go on without it. The
// leader passes its own removal to a successor.
func (n *Node) Remove(ctx context.Context, name string) error {
	n.changing.Lock()
	defer n.changing.Unlock()
	if _, ok := n.Member(name); !ok {
		return nil
	}
	var voters, silent []string
	for _, m := range n.Members() {
		if m.Name == name || m.Joining {
			continue
		}
		voters = append(voters, m.Name)
		if !n.awaitReachable(ctx, m.Name) || n.layer.lastGreeting(m.Name).DiskProblem != "" {
			silent = append(silent, m.Name)
		}
	}
	switch {
	case len(voters) == 0:
		return refusal("%s is the last ResourceManager that votes: add another first", name)
	case 2*len(silent) >= len(voters):
		return refusal("without %s the cluster would have no majority, since nothing is heard from %s or its disk fails",
			name, strings.Join(silent, " or "))
	case name == n.config.Credentials.Name:
		n.HandOver()
		return status.Error(codes.Unavailable, "the leader is handing over, so that it can be removed")
	default:
		return change(ctx, n.raft.RemoveServer(raft.ServerID(name), 0, callTimeout))
	}
}

// awaitReachable gives a new leader the time to hear from a member.
func (n *Node) awaitReachable(ctx context.Context, name string) bool {
	ctx, cancel := context.WithTimeout(ctx, min(n.config.ElectionTimeout, callTimeout))
	defer cancel()
	for !n.Reachable(name) && ctx.Err() == nil {
		time.Sleep(catchUpCheck)
	}
	return n.Reachable(name)
}

// MeetAll brings what is known of every member's build up to date, or says who
// does not answer.
func (n *Node) MeetAll(ctx context.Context) error {
	if _, silent := n.meetAll(ctx, n.Members()); silent != nil {
		return refusal("every ResourceManager must be up, but %v", silent)
	}
	return nil
}

// KnownFormat is the newest format that all the members this one has met can read.
func (n *Node) KnownFormat() uint32 {
	format := n.config.Build.Format
	for _, m := range n.Members() {
		format = min(format, cmp.Or(n.BuildOf(m.Name).Format, format))
	}
	return format
}

// BuildOf returns what a member said of itself when it last met this one, if it has.
func (n *Node) BuildOf(name string) Build {
	if name == n.config.Credentials.Name {
		return n.config.Build
	}
	return n.layer.lastGreeting(name).Build
}
