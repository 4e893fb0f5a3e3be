package admin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/checkup"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/multistore"
	"github.com/heddle/heddle/nodemanager"
	"github.com/heddle/heddle/resourcemanager"
)

const (
	thisHost   = "this host"
	correctIt  = "Correct the file."
	reissueFix = "Copy the files that heddle init or heddle issue wrote for it."
)

// A Doctor runs checks, and gathers their findings.
type Doctor struct {
	ctx      context.Context
	Findings []*heddlev1.Finding
}

// NewDoctor returns a doctor whose checks end with ctx.
func NewDoctor(ctx context.Context) *Doctor { return &Doctor{ctx: ctx} }

// note keeps findings, and reports whether the checks that build on them can go on.
func (d *Doctor) note(findings ...*heddlev1.Finding) bool {
	ok := true
	for _, finding := range findings {
		if finding != nil {
			d.Findings = append(d.Findings, finding)
			ok = ok && finding.GetSeverity() != heddlev1.Severity_SEVERITY_FAILURE
		}
	}
	return ok
}

// CheckResourceManager checks this host's ResourceManager, by its YAML file.
func (d *Doctor) CheckResourceManager(path string) {
	config, err := resourcemanager.LoadConfig(path)
	if !d.note(checkup.Configuration.Judge(path, err, correctIt)) {
		return
	}
	// Its certificate cannot expire, since it renews that itself.
	own, err := identity.Load(config.Credentials, identity.ResourceManager)
	d.note(checkup.Certificates.Judge(config.Credentials, err, reissueFix), checkup.Secret(config.Credentials, config.Credentials))
	authority, err := identity.LoadAuthority(config.Authority)
	if err == nil && own != nil && !authority.Issued(own) {
		err = fmt.Errorf("it belongs to another cluster than %s", config.Credentials)
	}
	d.note(checkup.Certificates.Judge(config.Authority, err, reissueFix), checkup.Secret(config.Authority, config.Authority))
	var others []string
	for _, member := range config.ResourceManagers {
		if own == nil || member.Name != own.Name {
			others = append(others, member.Address)
		}
	}
	d.note(checkup.AllListening(d.ctx, thisHost, others)...)
	if own == nil || err != nil {
		d.checkStore(config.Store, false)
		return
	}
	d.checkStore(config.Store, d.checkData(config))
}

// checkData reports whether the ResourceManager has yet to start for the first time.
func (d *Doctor) checkData(config resourcemanager.Config) (isNew bool) {
	hasData, err := resourcemanager.CheckData(d.ctx, config)
	if errors.Is(err, resourcemanager.ErrDataInUse) {
		d.note(checkup.Data.Warn(config.DataDir, "it was not checked, since its ResourceManager is running",
			"Stop that first, or run heddle doctor."))
		return false
	}
	d.note(checkup.Data.Judge(config.DataDir, err,
		"If a majority of the ResourceManagers are well, start this one: it sets lost data aside, and copies theirs. "+
			"If not, see heddle resourcemanager recover and restore."))
	return !hasData && err == nil
}

// CheckNodeManager checks this host's NodeManager, by its YAML file.
func (d *Doctor) CheckNodeManager(path string) {
	config, err := nodemanager.LoadConfig(path)
	if !d.note(checkup.Configuration.Judge(path, err, correctIt)) {
		return
	}
	if own, err := identity.LoadNode(config.Credentials, config.StateDir); d.checkCredentials(config.Credentials, own, err) {
		d.note(checkup.Trusted(d.ctx, thisHost, config.ResourceManagers, own))
	}
	d.note(checkup.AllListening(d.ctx, thisHost, config.ResourceManagers)...)
	d.checkStore(config.Store, false)
}

// checkCredentials reports whether what was loaded from path can be used.
func (d *Doctor) checkCredentials(path string, own *identity.Credentials, err error) bool {
	return d.note(checkup.Certificates.Judge(path, err, reissueFix)) &&
		d.note(checkup.Secret(path, path), checkup.Expiry(path, own.Holder().Expires, time.Now()))
}

func (d *Doctor) checkStore(url string, mayBeMissing bool) {
	root, err := storage.Parse(url)
	if !d.note(checkup.Store.Judge(thisHost, err, "Correct store in the file.")) {
		return
	}
	stores := multistore.New(os.Getenv)
	defer stores.Close()
	d.checkKerberos(stores, root)
	store := storage.WithFixedRoot(stores, root)
	if mayBeMissing && errors.Is(store.Mkdir(d.ctx, root), storage.ErrNoRoot) {
		d.note(checkup.Store.Warn(thisHost, fmt.Sprintf("%s does not exist yet", root),
			"Make it, or the ResourceManagers do as they found the cluster."))
		return
	}
	probe, made := checkup.ClusterStore{Store: store, Root: root}.NewProbe(d.ctx, thisHost)
	d.note(made, probe.Remove(d.ctx, thisHost))
}

// CheckCluster checks the cluster of a client file.
func (d *Doctor) CheckCluster(path string) {
	config, err := api.LoadClientConfig(path)
	if !d.note(checkup.Configuration.Judge(path, err, correctIt)) {
		return
	}
	if own, err := identity.Load(config.Credentials, identity.User); !d.checkCredentials(config.Credentials, own, err) {
		return
	}
	client, err := api.Dial(config)
	if !d.note(checkup.Configuration.Judge(path, err, correctIt)) {
		return
	}
	defer client.Close()
	d.note(checkup.AllListening(d.ctx, thisHost, config.ResourceManagers)...)
	brief, cancel := context.WithTimeout(d.ctx, checkup.Timeout)
	defer cancel()
	cluster, err := client.Cluster(brief)
	if err == nil {
		d.checkRenewal(cluster)
		err = d.examine(client)
	}
	switch {
	case errors.Is(err, identity.ErrRetiredKey):
		d.note(checkup.Certificates.Judge(config.Credentials, err, reissueFix))
	case errors.Is(err, api.ErrNoLeader):
		d.note(checkup.Members.Fail("the cluster", err.Error(),
			"Start a majority of the ResourceManagers. On a host where one will not start, run heddle doctor --resourcemanager FILE."))
	case status.Code(err) == codes.PermissionDenied:
		d.note(checkup.Members.Warn("the cluster", "its services were not checked: "+err.Error(), "Ask an admin to run heddle doctor."))
	case err != nil:
		d.note(checkup.Members.Fail("the cluster", "its services were not all checked: "+err.Error(),
			"Put that right, and run heddle doctor again."))
	}
}

func (d *Doctor) examine(client *api.Client) error {
	asked := time.Now()
	return client.Examine(d.ctx, func(part *heddlev1.Examination) {
		if part.GetClock() != nil {
			d.note(checkup.Clock(thisHost, -checkup.Skew(asked, part.GetClock().AsTime(), time.Now())))
		}
		d.note(part.GetFindings()...)
	})
}

const kerberosFix = "Put that right in this environment, and run heddle doctor again."

// CheckKerberos logs in to each name service, if Hadoop's site files ask for Kerberos.
func (d *Doctor) CheckKerberos() {
	stores := multistore.New(os.Getenv)
	defer stores.Close()
	d.checkKerberos(stores)
}

func (d *Doctor) checkKerberos(stores *multistore.Stores, paths ...storage.Path) {
	secure, err := stores.SecureHDFS(paths...)
	if err != nil && secure != nil { // Otherwise it is not known that Kerberos is wanted.
		d.note(checkup.Kerberos.Fail(thisHost, err.Error(), kerberosFix))
	}
	for _, name := range slices.Sorted(maps.Keys(secure)) {
		subject := "hdfs://" + name
		if login := secure[name].Login(); login != nil {
			subject = login.Principal.String() + " at " + subject
			d.note(checkup.Secret(subject, login.Keytab))
		}
		ctx, cancel := context.WithTimeout(d.ctx, checkup.StoreTimeout)
		d.note(checkup.Kerberos.Judge(subject, secure[name].CheckLogin(ctx), kerberosFix))
		cancel()
	}
}

// checkRenewal warns of each name service of this user's whose tokens the cluster cannot renew.
func (d *Doctor) checkRenewal(cluster *heddlev1.Cluster) {
	stores := multistore.New(os.Getenv)
	defer stores.Close()
	secure, _ := stores.SecureHDFS() // CheckKerberos reports it.
	for _, name := range slices.Sorted(maps.Keys(secure)) {
		if cluster.GetTokenRenewers()[name] == "" {
			d.note(checkup.Kerberos.Warn("the cluster", "its leader cannot renew the tokens of jobs that use hdfs://"+name,
				"Give every ResourceManager KRB5KEYTAB, and a HADOOP_CONF_DIR that describes that name service."))
		}
	}
}
