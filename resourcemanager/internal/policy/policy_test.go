package policy_test

import (
	"strings"
	"testing"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/resourcemanager/internal/policy"
)

var (
	rules  = policy.New(policy.Users{Admins: []string{"root"}, ProxyUsers: map[string][]string{"airflow": {"*"}, "cron": {"ada"}}})
	queues = []*heddlev1.QueueSpec{
		{Name: "lab", Submitters: []string{"ada"}, Admins: []string{"head"}},
		{Name: "lab.a"},
		{Name: "lab.b", Submitters: []string{"grace"}, Admins: []string{"deputy"}},
		{Name: "lab.open", Submitters: []string{"*"}},
		{Name: "labour"},
	}
)

func user(name string) identity.Identity { return identity.Identity{Role: identity.User, Name: name} }

func TestWhoSubmitsToAndManagesEachQueue(t *testing.T) {
	const everywhere, inLab = "lab.a lab.b lab.open labour", "lab.a lab.b lab.open"
	proxied := func(name string) identity.Identity {
		id, err := rules.ActFor(user("airflow"), name)
		if err != nil {
			t.Fatal(err)
		}
		return id
	}
	for caller, want := range map[identity.Identity][2]string{
		user("ada"):      {"lab.a lab.open labour", ""},
		user("grace"):    {"lab.b lab.open labour", ""},
		user("deputy"):   {"lab.b lab.open labour", "lab.b"},
		user("head"):     {everywhere, inLab},
		user("root"):     {everywhere, everywhere},
		user("owner"):    {"lab.open labour", everywhere},
		proxied("ada"):   {"lab.a lab.open labour", ""},
		proxied("head"):  {"lab.open labour", ""},
		proxied("root"):  {"lab.open labour", ""},
		proxied("owner"): {"lab.open labour", everywhere},
	} {
		var submits, manages []string
		for queue := range strings.FieldsSeq(everywhere) {
			if rules.CheckSubmitter(caller, queues, queue) == nil {
				submits = append(submits, queue)
			}
			if rules.Manages(caller, queues, "owner", queue) {
				manages = append(manages, queue)
			}
		}
		if got := [2]string{strings.Join(submits, " "), strings.Join(manages, " ")}; got != want {
			t.Errorf("%#v submits to and manages %q, not %q", caller, got, want)
		}
	}
}

func TestOnlyListedUsersActForOthers(t *testing.T) {
	for _, c := range []struct {
		proxy   identity.Identity
		user    string
		allowed bool
	}{
		{user("cron"), "ada", true},
		{user("cron"), "grace", false},
		{user("root"), "ada", false},
		{user("airflow"), "../ada", false},
		{user("airflow"), "", false},
		{identity.Identity{Role: identity.Node, Name: "airflow"}, "ada", false},
	} {
		if _, err := rules.ActFor(c.proxy, c.user); (err == nil) != c.allowed {
			t.Errorf("%s for %q: %v", c.proxy, c.user, err)
		}
	}
}
