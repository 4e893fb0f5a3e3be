package nodemanager

import (
	"context"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/checkup"
	"github.com/heddle/heddle/internal/storage"
)

func (l *link) inspector() checkup.Inspector {
	return checkup.Inspector{
		Credentials: l.credentials, KeyFiles: []string{l.config.Credentials, l.config.HTTP.Certificate},
		Store: checkup.ClusterStore{Store: l.stores, Root: l.store}, Own: l.inspect,
	}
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
	} else if l.storeIsOpen(ctx) {
		users = checkup.Isolation.Warn(subject, "any account can enter the cluster store, and read every user's logs and shipped files",
			"Run chmod o-rwx on "+l.store.String()+".")
	}
	return append(checkup.AllListening(ctx, subject, l.leader.Addresses()), linked, limits, users)
}

// storeIsOpen cannot tell for S3, which has no modes. A store that is out of reach has a finding of its own.
func (n *node) storeIsOpen(ctx context.Context) bool {
	info, err := n.stores.Stat(ctx, n.store)
	return err == nil && n.store.Scheme() != storage.S3 && info.Mode&0o001 != 0
}
