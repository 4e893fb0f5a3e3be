package admin

import (
	"context"
	"maps"
	"os"
	"slices"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/checkup"
	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/multistore"
)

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
