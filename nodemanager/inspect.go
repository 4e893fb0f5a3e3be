package nodemanager

import (
	"context"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/checkup"
)

func (l *link) inspector() checkup.Inspector {
	return checkup.Inspector{Credentials: l.credentials, Store: checkup.ClusterStore{Store: l.stores, Root: l.store}, Own: l.inspect}
}

func (l *link) inspect(ctx context.Context, subject string) []*heddlev1.Finding {
	linked := checkup.Reachability.Judge(subject, checkup.Lasting(ctx, l.linked), "Its log says why.")
	limits, users := checkup.Isolation.Pass(subject), checkup.Isolation.Pass(subject)
	if l.cgroup == "" {
		limits = checkup.Isolation.Warn(subject, "it has no cgroup, so memory is only watched, and CPU and processes are not limited",
			"Run it from its systemd unit, on cgroup v2, with isolation: auto. Its log says what is missing.")
	}
	if l.accounts == nil {
		users = checkup.Isolation.Warn(subject, "containers run as its own account, and can read its key and each other's files",
			"Run it as root, with users.runAs: submitter.")
	}
	return append(checkup.AllListening(ctx, subject, l.leader.Addresses()), linked, limits, users)
}
