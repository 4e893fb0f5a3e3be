package resourcemanager

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"slices"

	"github.com/heddle/heddle/internal/cluster/checkup"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/multistore"
	"github.com/heddle/heddle/resourcemanager/internal/clusterstore"
	"github.com/heddle/heddle/resourcemanager/internal/consensus"
	"github.com/heddle/heddle/resourcemanager/internal/history"
	"github.com/heddle/heddle/resourcemanager/internal/renewal"
	"github.com/heddle/heddle/resourcemanager/internal/server"
	"github.com/heddle/heddle/resourcemanager/internal/submission"
)

// A process is one ResourceManager with all that it has opened.
type process struct {
	server.Server
	config       Config
	httpListener net.Listener
	yarnListener net.Listener
	// fronts has the address of each that is on.
	fronts  map[string]string
	stores  *multistore.Stores
	record  clusterstore.MemberRecord
	settled chan string
	// members are those that the configuration lists, and self is this one's place among them.
	members []Member
	self    int
}

// open reads the files that the configuration names.
func (p *process) open() (err error) {
	if err := p.config.check(); err != nil {
		return err
	}
	p.Log = p.config.Logger
	if p.Log == nil {
		if p.Log, err = p.config.Log.Logger(os.Stderr); err != nil {
			return err
		}
	}
	if p.Credentials, err = identity.Load(p.config.Credentials, identity.ResourceManager); err != nil {
		return err
	}
	if p.Authority, err = identity.LoadAuthority(p.config.Authority); err != nil {
		return err
	}
	if !p.Authority.Issued(p.Credentials) {
		return fmt.Errorf("%s and %s belong to different clusters", p.config.Credentials, p.config.Authority)
	}
	if err := p.Authority.Refresh(p.Credentials); err != nil {
		return err
	}
	root, err := storage.Parse(p.config.Store)
	if err != nil {
		return fmt.Errorf("store: %w", err)
	}
	p.AuthorityFile = p.config.Authority
	p.KeyFiles = []string{p.config.Credentials, p.config.Authority, p.config.HTTP.Certificate}
	p.MaxSubmissionsPerHour, p.MaxFileSize, p.MaxStoredPerUser = p.config.MaxSubmissionsPerHour,
		p.config.MaxFileSize, p.config.MaxStoredPerUser
	p.HistoryLimits = history.Limits{Age: p.config.KeepHistoryFor, Size: p.config.MaxHistorySize, PerUser: p.config.MaxHistoryPerUser}
	p.SnapshotEvery, p.KeepSnapshots, p.SweepEvery = p.config.SnapshotEvery, p.config.KeepSnapshots, p.config.sweepEvery
	p.stores = multistore.New(os.Getenv)
	p.stores.SkipSync = p.config.SkipSync
	store := storage.WithFixedRoot(p.stores, root)
	p.Store, p.Probed = clusterstore.New(store, root), checkup.ClusterStore{Store: store, Root: root}
	p.record = clusterstore.NewMemberRecord(p.stores, root, p.Authority.Cluster(), p.Credentials.Name)
	p.Renewer = &renewal.Renewer{Stores: p.stores, Root: root, Unseal: (&submission.Gate{Authority: p.Authority}).Unsealed, Log: p.Log}
	return p.findSelf()
}

func (p *process) findSelf() error {
	members := slices.Clone(p.config.ResourceManagers)
	if len(members) == 0 {
		members = []Member{{Name: p.Credentials.Name}}
	}
	at := slices.IndexFunc(members, func(m Member) bool { return m.Name == p.Credentials.Name })
	if at < 0 {
		return fmt.Errorf("%s holds the credentials of %s, which resourceManagers does not list", p.config.Credentials, p.Credentials.Name)
	}
	p.members, p.self = members, at
	return nil
}

// ports outlast a start on new data, so that the ResourceManager keeps its addresses.
type ports struct {
	shared           net.Listener
	forRaft, forGRPC func() net.Listener
	httpAddress      string
	yarnAddress      string
}

func (p *ports) close() {
	if p.shared != nil {
		p.shared.Close()
	}
}

// listen takes the ports, and with them completes this ResourceManager's addresses.
func (p *process) listen(ports *ports) (err error) {
	self := &p.members[p.self]
	if ports.shared == nil {
		if ports.shared, err = net.Listen("tcp", cmp.Or(p.config.Listen, self.Address)); err != nil {
			return err
		}
	}
	if ports.forRaft == nil {
		ports.forRaft, ports.forGRPC = consensus.Split(ports.shared)
	}
	self.Address = cmp.Or(self.Address, ports.shared.Addr().String())
	if ports.httpAddress != "" {
		if p.httpListener, err = net.Listen("tcp", ports.httpAddress); err != nil {
			return fmt.Errorf("http.listen: %w", err)
		}
		ports.httpAddress = p.httpListener.Addr().String()
		host, _, _ := net.SplitHostPort(self.Address) // Both have been checked or come from a listener.
		_, port, _ := net.SplitHostPort(ports.httpAddress)
		self.HTTPURL = cmp.Or(self.HTTPURL, p.config.HTTP.URL(host, port))
	}
	p.HTTPURLs = map[string]string{}
	for _, member := range p.members {
		p.HTTPURLs[member.Name] = member.HTTPURL
	}
	return p.listenForYARN(ports)
}

func (p *process) close() {
	if p.httpListener != nil {
		p.httpListener.Close()
	}
	if p.yarnListener != nil {
		p.yarnListener.Close()
	}
	if p.stores != nil {
		p.stores.Close()
	}
}
