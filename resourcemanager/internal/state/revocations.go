package state

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/resourcemanager/internal/statepb"
)

// maxRevocations is how many users may be revoked, and as many nodes.
const maxRevocations = 10_000

// Revocations is nil if there are none.
func (s *State) Revocations() *heddlev1.Revocations { return s.cluster.Revocations }

// Revocation returns the entry of the holder that request names, or nil.
func (s *State) Revocation(request *heddlev1.RevokeRequest) *heddlev1.Revocation {
	list, name := s.Revocations().GetUsers(), request.GetUser()
	if request.GetNode() != "" {
		list, name = s.Revocations().GetNodes(), request.GetNode()
	}
	if at, found := findRevocation(list, name); found {
		return list[at]
	}
	return nil
}

func (s *State) revokeCredentials(op *heddlev1.RevokeRequest) (err error) {
	next := &heddlev1.Revocations{Users: s.Revocations().GetUsers(), Nodes: s.Revocations().GetNodes()}
	if op.GetNode() != "" {
		next.Nodes, err = withRevocation(next.Nodes, op.GetNode(), s.now)
	} else {
		next.Users, err = withRevocation(next.Users, op.GetUser(), s.now)
	}
	if err == nil {
		s.cluster.Revocations = next
	}
	return err
}

func (s *State) allowProxies(user string) error {
	users := slices.Clone(s.Revocations().GetUsers())
	at, found := findRevocation(users, user)
	if !found {
		return status.Errorf(codes.NotFound, "no user named %q has been revoked", user)
	}
	users[at] = &heddlev1.Revocation{Name: user, Time: users[at].GetTime(), ProxiesAllowed: true}
	s.cluster.Revocations = &heddlev1.Revocations{Users: users, Nodes: s.Revocations().GetNodes()}
	return nil
}

func withRevocation(list []*heddlev1.Revocation, name string, now int64) ([]*heddlev1.Revocation, error) {
	list = slices.Clone(list)
	at, found := findRevocation(list, name)
	if found {
		now = max(now, list[at].GetTime().AsTime().UnixNano()) // A leader whose clock is behind undoes nothing.
		list = slices.Delete(list, at, at+1)
	}
	if len(list) >= maxRevocations {
		return nil, status.Errorf(codes.ResourceExhausted, "%d names have been revoked, which is the limit", len(list))
	}
	return slices.Insert(list, at, &heddlev1.Revocation{Name: name, Time: timestamppb.New(time.Unix(0, now))}), nil
}

func findRevocation(list []*heddlev1.Revocation, name string) (at int, found bool) {
	return slices.BinarySearchFunc(list, name, func(r *heddlev1.Revocation, name string) int { return cmp.Compare(r.GetName(), name) })
}

// maxEndedSessions is how many of a user's ended sessions are known one by one.
// Past that the oldest is dropped, and all sessions before it count as ended too.
const maxEndedSessions = 100

// HasSessionEnded reports whether a user has signed out of a web session.
func (s *State) HasSessionEnded(user string, id int64) bool {
	ended := s.cluster.EndedSessions[user]
	return id <= ended.GetThrough() || slices.Contains(ended.GetIds(), id)
}

func (s *State) endSession(op *statepb.EndSession) {
	if s.HasSessionEnded(op.GetUser(), op.GetId()) {
		return
	}
	before := s.cluster.EndedSessions[op.GetUser()]
	ended := &statepb.EndedSessions{Through: before.GetThrough(), Ids: append(slices.Clone(before.GetIds()), op.GetId())}
	slices.Sort(ended.Ids)
	if len(ended.Ids) > maxEndedSessions {
		ended.Through, ended.Ids = ended.Ids[0], ended.Ids[1:]
	}
	if s.cluster.EndedSessions == nil {
		s.cluster.EndedSessions = map[string]*statepb.EndedSessions{}
	}
	s.cluster.EndedSessions[op.GetUser()] = ended
}
