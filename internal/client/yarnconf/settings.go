package yarnconf

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/hadoop/conf"
	"github.com/heddle/heddle/internal/hadoop/yarn"
	"github.com/heddle/heddle/internal/yarn/yarnhistory"
)

// sites are in the order in which a job reads them.
var sites = []conf.Site{conf.Core, conf.HDFS, conf.YARN, conf.Mapred}

const (
	protectionProperty = "hadoop.rpc.protection"
	tokenFilesProperty = "hadoop.token.files"
	principalProperty  = "yarn.resourcemanager.principal"
	typesProperty      = "yarn.resource-types"
)

// outdated are the prefixes of the settings that lead to YARN's own daemons.
var outdated = []string{
	"yarn.resourcemanager.", "yarn.client.failover", "yarn.federation.", "yarn.sharedcache.", "yarn.timeline-service.",
	"yarn.web-proxy.", "yarn.nodemanager.amrmproxy.", "mapreduce.jobhistory.",
}

// A front is that of one ResourceManager.
type front struct {
	address string
	// pages is the host and port of its web pages.
	pages string
}

// frontsOf puts those that are up first, and the leader last among them. Any answers, and the leader has most to do.
func frontsOf(cluster *heddlev1.Cluster) (fronts []front) {
	rank := func(member *heddlev1.ResourceManager) int {
		switch {
		case member.GetName() == cluster.GetLeader():
			return 1
		case member.GetReachable():
			return 0
		default:
			return 2
		}
	}
	byRank := func(a, b *heddlev1.ResourceManager) int { return rank(a) - rank(b) }
	for _, member := range slices.SortedStableFunc(slices.Values(cluster.GetResourceManagers()), byRank) {
		if address := member.GetFronts()[yarn.Front]; address != "" {
			f := front{address, address}
			if pages, err := url.Parse(member.GetHttpUrl()); err == nil && pages.Port() != "" {
				f.pages = pages.Host
			}
			fronts = append(fronts, f)
		}
	}
	return fronts
}

// adapt makes the folder one for a cluster that has a front.
func (f folder) adapt(cluster *heddlev1.Cluster, tokens string) (notes []string) {
	fronts := frontsOf(cluster)
	if missing := len(cluster.GetResourceManagers()) - len(fronts); missing > 0 {
		notes = append(notes, fmt.Sprintf("%d of the ResourceManagers are left out, since they are down or have no yarn.listen", missing))
	}
	defaultFS := cmp.Or(f.get("fs.defaultFS"), f.get("fs.default.name"))
	if defaultFS == "" {
		notes = append(notes, "No fs.defaultFS is set, so jobs stage their files on the local disk, which every node must share. "+
			"To keep a site's settings, give --from")
	}
	if defaultFS == "" || strings.HasPrefix(defaultFS, "file:") {
		// Hadoop stages no jar that is on the staging file system already, so the wildcard would name an empty folder.
		f.set(conf.Mapred, "mapreduce.client.libjars.wildcard", "false")
	}
	principal, attempts := f.get(principalProperty), f.get("yarn.resourcemanager.am.max-attempts")
	f.removeOutdated()
	f.set(conf.YARN, "yarn.resourcemanager.am.max-attempts", attempts)

	// Under Kerberos, frameworks name this principal as the renewer of their tokens for HDFS, and will not do without.
	if renewers := slices.Sorted(maps.Values(cluster.GetTokenRenewers())); len(renewers) > 0 {
		f.set(conf.YARN, principalProperty, renewers[0])
	} else if strings.EqualFold(f.get("hadoop.security.authentication"), "kerberos") {
		f.set(conf.YARN, principalProperty, cmp.Or(principal, "heddle"))
		notes = append(notes, "The cluster has no Kerberos login, so jobs lose HDFS when their tokens are due for renewal, usually in a day")
	}

	// A client takes the first level that a server offers, so nothing changes for HDFS.
	f.set(conf.Core, protectionProperty, withItem(cmp.Or(f.get(protectionProperty), "authentication"), "privacy"))
	f.set(conf.Core, tokenFilesProperty, withItem(withoutOurTokens(f.get(tokenFilesProperty)), proxyReferences+tokens))
	f.setAddresses(fronts)
	if cluster.GetCapacity().GetGpus() > 0 {
		f.set(conf.YARN, typesProperty, withItem(f.get(typesProperty), yarn.GPUs))
	}

	f.set(conf.Mapred, "mapreduce.framework.name", "yarn")
	f.set(conf.Mapred, "mapreduce.jobhistory.address", fronts[0].address) // Hadoop takes only one.
	// The master would add the default file system's host to a file:// URL, so the local disk gets a name of its own.
	f.set(conf.Mapred, "fs.viewfs.mounttable.heddle-node.linkMergeSlash", "file:///")
	f.set(conf.Mapred, "mapreduce.jobhistory.intermediate-done-dir", "viewfs://heddle-node${env."+yarnhistory.Variable+"}")
	f.set(conf.Mapred, "mapreduce.jobhistory.jhist.format", "json")
	// With this, a NodeManager's restart costs a job no task.
	f.set(conf.Mapred, "mapreduce.reduce.shuffle.fetch.retry.enabled", "true")
	// MapReduce runs a lost node's tasks again only when it has given up on stopping them. Hadoop
	// divides these two to get a number of tries, each of which takes 20 s if the host is silent.
	f.set(conf.YARN, "yarn.client.nodemanager-connect.retry-interval-ms", "2000")
	f.set(conf.YARN, "yarn.client.nodemanager-connect.max-wait-ms", "14000")
	f.protectSpark()
	if _, has := f.others[conf.LoggingFile]; !has {
		f.others[conf.LoggingFile] = file{content: []byte(conf.LogToStderr)}
	}
	return notes
}

// removeOutdated puts the values of those settings in place of any references to them.
func (f folder) removeOutdated() {
	isOutdated := func(p conf.Property) bool {
		return slices.ContainsFunc(outdated, func(prefix string) bool { return strings.HasPrefix(p.Name, prefix) })
	}
	var pairs []string
	for _, site := range sites {
		for _, p := range f.sites[site] {
			if isOutdated(p) {
				pairs = append(pairs, "${"+p.Name+"}", f.get(p.Name))
			}
		}
	}
	references := strings.NewReplacer(pairs...)
	for _, site := range sites {
		f.sites[site] = slices.DeleteFunc(f.sites[site], isOutdated)
		for i, p := range f.sites[site] {
			f.sites[site][i].Value = references.Replace(p.Value)
		}
	}
}

func (f folder) setAddresses(fronts []front) {
	const prefix = "yarn.resourcemanager."
	var ids []string
	for i, rm := range fronts {
		suffix := ""
		if len(fronts) > 1 {
			ids = append(ids, fmt.Sprint("rm", i+1))
			suffix = "." + ids[i]
		}
		f.set(conf.YARN, prefix+"address"+suffix, rm.address)
		f.set(conf.YARN, prefix+"scheduler.address"+suffix, "${env."+yarn.SchedulerVariable+"}")
		// MapReduce's and Spark's masters read these as they start their pages.
		f.set(conf.YARN, prefix+"webapp.address"+suffix, rm.pages)
		f.set(conf.YARN, prefix+"webapp.https.address"+suffix, rm.pages)
	}
	f.set(conf.YARN, "yarn.web-proxy.address", "${env."+yarn.ProxyVariable+"}")
	f.set(conf.YARN, prefix+"ha.enabled", fmt.Sprint(len(ids) > 0))
	f.set(conf.YARN, prefix+"ha.rm-ids", strings.Join(ids, ","))
	f.set(conf.YARN, prefix+"connect.retry-interval.ms", "500") // The default of 30 s suits YARN's slower change of leader.
}

// sparkFile is where Log4j finds system properties on the class path. It sets them before Spark takes its
// settings from them, and unlike spark-defaults.conf it is found in HADOOP_CONF_DIR. A user's own settings win.
const sparkFile = "log4j2.system.properties"

var sparkSettings = []string{
	"spark.authenticate=true",
	"spark.network.crypto.enabled=true",
	// Otherwise a driver that has a Kerberos ticket sends its executors all the user's tokens, Heddle's among them.
	"spark.kerberos.renewal.credentials=ccache",
}

func (f folder) protectSpark() {
	text := string(f.others[sparkFile].content)
	for _, setting := range sparkSettings {
		if !slices.Contains(strings.Split(text, "\n"), setting) {
			text = setting + "\n" + text // A later line wins, so the file's own do.
		}
	}
	f.others[sparkFile] = file{content: []byte(text)}
}

// get returns the value that a job would see, unexpanded.
func (f folder) get(name string) (value string) {
	for _, site := range sites {
		for _, p := range f.sites[site] {
			if p.Name != name {
				continue
			}
			value = cmp.Or(strings.TrimSpace(p.Value), value)
			if p.Final {
				return value
			}
		}
	}
	return value
}

// set replaces a property in every file. An empty value only removes it.
func (f folder) set(in conf.Site, name, value string) {
	for _, site := range sites {
		f.sites[site] = slices.DeleteFunc(f.sites[site], func(p conf.Property) bool { return p.Name == name })
	}
	if value != "" {
		f.sites[in] = append(f.sites[in], conf.Property{Name: name, Value: value})
	}
}

func items(list string) (all []string) {
	for item := range strings.SplitSeq(list, ",") {
		if trimmed := strings.TrimSpace(item); trimmed != "" {
			all = append(all, trimmed)
		}
	}
	return all
}

func withItem(list, item string) string {
	if slices.ContainsFunc(items(list), func(present string) bool { return strings.EqualFold(present, item) }) {
		return list
	}
	return strings.Join(append(items(list), item), ",")
}

func withoutOurTokens(list string) string {
	return strings.Join(slices.DeleteFunc(items(list), func(name string) bool { return strings.HasSuffix(name, tokenFile) }), ",")
}
