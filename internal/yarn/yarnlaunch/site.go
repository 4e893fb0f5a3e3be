package yarnlaunch

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/heddle/heddle/internal/hadoop/conf"
	"github.com/heddle/heddle/internal/hadoop/yarn"
)

const protection = "hadoop.rpc.protection"

// rewrittenSites are copied with changes. The node's other files are linked.
var rewrittenSites = []conf.Site{conf.Core, conf.HDFS, conf.Mapred, conf.YARN}

// writeSite makes dir a container's HADOOP_CONF_DIR. It has what the node's has, if there is one, but no S3 keys
// and nothing that leads to YARN's ResourceManager or history server. It adds what is needed to reach Heddle.
func writeSite(dir, nodeDir string) error {
	var entries []os.DirEntry
	err := os.Mkdir(dir, 0o700)
	if err == nil && nodeDir != "" {
		entries, err = os.ReadDir(nodeDir)
	}
	if err != nil {
		return err
	}
	sites := map[conf.Site][]conf.Property{}
	for _, entry := range entries {
		if site := conf.Site(entry.Name()); slices.Contains(rewrittenSites, site) {
			sites[site], err = conf.ReadProperties(filepath.Join(nodeDir, entry.Name()))
		} else {
			err = os.Symlink(filepath.Join(nodeDir, entry.Name()), filepath.Join(dir, entry.Name()))
		}
		if err != nil {
			return err
		}
	}
	if !slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return strings.HasPrefix(entry.Name(), "log4j.") }) {
		if err := os.WriteFile(filepath.Join(dir, conf.LoggingFile), []byte(conf.LogToStderr), 0o600); err != nil {
			return err
		}
	}
	added := map[conf.Site][]conf.Property{
		conf.Core: {{Name: protection, Value: withPrivacy(slices.Concat(sites[conf.Core], sites[conf.HDFS]))}},
		conf.YARN: {
			{Name: "yarn.resourcemanager.scheduler.address", Value: "${env." + yarn.SchedulerVariable + "}"},
			{Name: "yarn.web-proxy.address", Value: "${env." + yarn.ProxyVariable + "}"},
		},
	}
	for _, site := range rewrittenSites {
		properties := append(slices.DeleteFunc(sites[site], withheld), added[site]...)
		if err := os.WriteFile(filepath.Join(dir, string(site)), conf.Marshal(properties), 0o600); err != nil {
			return err
		}
	}
	return nil
}

// withPrivacy returns the site's levels of protection, and after them the one that Heddle's listeners require.
// A client takes the first that a server offers, so nothing changes for HDFS.
func withPrivacy(site []conf.Property) string {
	levels := "authentication"
	for _, p := range site {
		if p.Name == protection {
			levels = cmp.Or(strings.TrimSpace(p.Value), levels)
			if p.Final {
				break
			}
		}
	}
	if strings.Contains(strings.ToLower(levels), "privacy") {
		return levels
	}
	return levels + ",privacy"
}

func withheld(p conf.Property) bool {
	name := p.Name
	isKey := strings.HasSuffix(name, ".access.key") || strings.HasSuffix(name, ".secret.key") || strings.HasSuffix(name, ".session.token")
	ofYARN := strings.HasPrefix(name, "yarn.resourcemanager.") || strings.HasPrefix(name, "yarn.web-proxy.") ||
		strings.HasPrefix(name, "mapreduce.jobhistory.")
	return name == protection || ofYARN || strings.HasPrefix(name, s3Prefix) && isKey
}
