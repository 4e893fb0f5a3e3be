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

// memberAt undoes [Member.server]. The configuration has the last word on an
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

// Admit has the leader copy its log, whose entries are of the given format, to a
// running ResourceManager. That gets no vote until [Node.Promote].
//
// Calls that change the members must not overlap. Their errors are gRPC statuses.
func (n *Node) Admit(ctx context.Context, newcomer Member, format uint32) error {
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
	conn, theirs, err := n.layer.meet(ctx, newcomer)
	if err != nil {
		return refusal("%s must be running, with an empty dataDir and join: true, but: %v", name, err)
	}
	conn.Close()
	if theirs.Format < format {
		return refusal("%s reads format %d at most, and the cluster writes %d: upgrade it first", name, theirs.Format, format)
	}
	n.transport.forget(name)
	server := newcomer.server()
	return change(ctx, n.raft.AddNonvoter(server.ID, server.Address, 0, 0))
}

// Promote waits until an admitted member has caught up, and then gives it a vote.
// Before that, its vote could only hold up the others.
func (n *Node) Promote(ctx context.Context, member Member) error {
	if known, _ := n.Member(member.Name); !known.Joining {
		return nil
	}
	for wanted := n.raft.CommitIndex(); n.transport.contact(member.Name).matched < wanted || !n.Reachable(member.Name); {
		select {
		case <-time.After(catchUpCheck):
		case <-ctx.Done():
			return status.Errorf(codes.Unavailable, "%s is still copying the log", member.Name)
		}
	}
	server := member.server()
	return change(ctx, n.raft.AddVoter(server.ID, server.Address, 0, 0))
}

// Remove takes a member out, unless the rest could not go on without it. The
// leader passes its own removal to a successor.
func (n *Node) Remove(ctx context.Context, name string) error {
	if _, ok := n.Member(name); !ok {
		return nil
	}
	var voters, silent []string
	for _, m := range n.Members() {
		if m.Name == name || m.Joining {
			continue
		}
		if voters = append(voters, m.Name); !n.awaitReachable(ctx, m.Name) {
			silent = append(silent, m.Name)
		}
	}
	switch {
	case len(voters) == 0:
		return refusal("%s is the last ResourceManager that votes: add another first", name)
	case 2*len(silent) >= len(voters):
		return refusal("without %s the cluster would have no majority, since nothing is heard from %s", name, strings.Join(silent, " or "))
	case name == n.config.Credentials.Name:
		n.HandOver()
		return status.Error(codes.Unavailable, "the leader is handing over, so that it can be removed")
	default:
		return change(ctx, n.raft.RemoveServer(raft.ServerID(name), 0, 0))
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
	for _, m := range n.Members() {
		if m.Name == n.config.Credentials.Name {
			continue
		}
		conn, _, err := n.layer.meet(ctx, m)
		if err != nil {
			return refusal("every ResourceManager must be up, but %s does not answer: %v", m.Name, err)
		}
		conn.Close()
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
	return n.layer.buildOf(name)
}
