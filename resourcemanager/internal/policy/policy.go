// Package policy says what a user may do and see. Its errors are gRPC's.
package policy

import (
	"slices"
	"strings"
	"sync/atomic"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/hadoop/yarnterms"
)

// Everyone stands for all users in a list of them.
const Everyone = "*"

// Users is the part of the rules that a ResourceManager's configuration gives.
// The rest comes with the queues.
type Users struct {
	Admins []string
	// ProxyUsers has, for each service user, those for whom it may act.
	ProxyUsers map[string][]string

	replaced chan struct{}
}

// A Policy applies the rules. It is safe for concurrent use.
type Policy struct{ users atomic.Pointer[Users] }

// New returns the policy of a configuration.
func New(users Users) *Policy {
	p := new(Policy)
	p.SetUsers(users)
	return p
}

// SetUsers takes over those of a configuration that has been read again.
func (p *Policy) SetUsers(users Users) {
	users.replaced = make(chan struct{})
	if old := p.users.Swap(&users); old != nil {
		close(old.replaced)
	}
}

// Users returns those in force, which nobody may change.
func (p *Policy) Users() *Users { return p.users.Load() }

// Changed is closed when the users are next set.
func (p *Policy) Changed() <-chan struct{} { return p.Users().replaced }

func includes(users []string, name string) bool {
	return slices.Contains(users, name) || slices.Contains(users, Everyone)
}

// ActFor returns the identity of a proxy user who acts for user. It has that
// user's applications and queues, but none of an admin's powers.
func (p *Policy) ActFor(proxy identity.Identity, user string) (identity.Identity, error) {
	if err := identity.CheckUserName(user); err != nil {
		return identity.Identity{}, status.Error(codes.InvalidArgument, err.Error())
	}
	if proxy.Role != identity.User || !includes(p.Users().ProxyUsers[proxy.Name], user) {
		return identity.Identity{}, status.Errorf(codes.PermissionDenied,
			"the ResourceManager's proxyUsers do not let %s act for %s", proxy.Name, user)
	}
	return identity.Identity{Role: identity.User, Name: user, Proxy: proxy.Name}, nil
}

// IsAdmin reports whether the caller may change the cluster and any application.
func (p *Policy) IsAdmin(caller identity.Identity) bool {
	return caller.Role == identity.User && caller.Proxy == "" && slices.Contains(p.Users().Admins, caller.Name)
}

// Manages reports whether the caller may kill, change and look into an
// application of that owner in that queue.
func (p *Policy) Manages(caller identity.Identity, queues []*heddlev1.QueueSpec, owner, queue string) bool {
	return caller.Name == owner || p.administers(caller, queues, queue)
}

func (p *Policy) administers(caller identity.Identity, queues []*heddlev1.QueueSpec, queue string) bool {
	return p.IsAdmin(caller) || caller.Proxy == "" && slices.ContainsFunc(queues, func(q *heddlev1.QueueSpec) bool {
		return includes(q.GetAdmins(), caller.Name) && holds(q, queue)
	})
}

// holds reports whether the named queue is q or lies below it.
func holds(q *heddlev1.QueueSpec, name string) bool {
	below, ok := strings.CutPrefix(name, q.GetName())
	return ok && (below == "" || below[0] == '.')
}

// CheckSubmitter refuses a caller who may not put an application in a queue.
func (p *Policy) CheckSubmitter(caller identity.Identity, queues []*heddlev1.QueueSpec, queue string) error {
	for _, q := range slices.Backward(queues) { // Each comes after its parent, so the nearest list is met first.
		if len(q.GetSubmitters()) == 0 || !holds(q, queue) {
			continue
		}
		if includes(q.GetSubmitters(), caller.Name) || p.administers(caller, queues, queue) {
			return nil
		}
		return status.Errorf(codes.PermissionDenied, "%s may not use queue %.200s: the submitters of %s do not include that user",
			caller.Name, queue, q.GetName())
	}
	return nil
}

// CheckQueues refuses lists of users that hold what cannot be a user's name.
func CheckQueues(queues []*heddlev1.QueueSpec) error {
	for _, q := range queues {
		if err := CheckUsers(slices.Concat(q.GetSubmitters(), q.GetAdmins())); err != nil {
			return status.Errorf(codes.InvalidArgument, "queue %.200s: %v", q.GetName(), err)
		}
	}
	return nil
}

// CheckUsers refuses a list that holds anything but users' names and [Everyone].
func CheckUsers(users []string) error {
	for _, user := range users {
		if err := identity.CheckUserName(user); err != nil && user != Everyone {
			return err
		}
	}
	return nil
}

// Public is an application's status without what its tasks wrote or read:
// diagnostics quote logs, and diagnoses and counters may quote data.
func Public(app *heddlev1.Application) *heddlev1.Application {
	const withheld = "only its owner and admins may see the reason"
	app = proto.CloneOf(app)
	app.SubmitDigest = nil // It would confirm a guess at the command, secrets included.
	for _, master := range app.GetMasters() {
		if master.GetEnding() != "" {
			master.Ending = "ended, and " + withheld
		}
	}
	if app.GetDiagnostics() != "" {
		app.Diagnostics = withheld
	}
	if summary := app.GetSummary(); summary != nil {
		app.Summary = &heddlev1.Summary{Progress: summary.GetProgress(), Stages: summary.GetStages()}
		if summary.GetEndpoint() != nil {
			app.Summary.Endpoint = new(heddlev1.Endpoint) // It says that there is one, and not where.
		}
	}
	if record := app.GetDecision().GetRecord(); record != "" && record != yarnterms.Ended {
		app.Decision.Record = "withheld"
	}
	return app
}
