package yarnconf

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/hadoop/conf"
	"github.com/heddle/heddle/internal/hadoop/ipc/token"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func member(name string, reachable bool) *heddlev1.ResourceManager {
	return &heddlev1.ResourceManager{
		Name: name, Reachable: reachable, HttpUrl: "https://" + name + ":7701", Fronts: map[string]string{"yarn": name + ":7702"},
	}
}

var cluster = &heddlev1.Cluster{
	Leader: "b", ResourceManagers: []*heddlev1.ResourceManager{member("a", false), member("b", true), member("c", true)},
	TokenRenewers: map[string]string{"main": "heddle/b@EXAMPLE.COM"},
}

func rewrite(t *testing.T, from, dir string) {
	files, err := readFolder(from)
	check(t, err)
	files.adapt(cluster, filepath.Join(dir, tokenFile))
	check(t, files.write(dir, token.Credentials{}.Marshal()))
}

func TestASitesSettingsAreKeptButThoseThatLeadToYARN(t *testing.T) {
	old, dir := t.TempDir(), filepath.Join(t.TempDir(), "new")
	for name, content := range map[string][]byte{
		"core-site.xml": conf.Marshal([]conf.Property{
			{Name: "fs.defaultFS", Value: "hdfs://${yarn.resourcemanager.hostname}:8020"},
			{Name: protectionProperty, Value: "integrity", Final: true},
			{Name: "yarn.resourcemanager.scheduler.address.rm1", Value: "old:8030", Final: true},
		}),
		"yarn-site.xml": conf.Marshal([]conf.Property{
			{Name: "yarn.resourcemanager.hostname", Value: "old"}, {Name: "yarn.timeline-service.enabled", Value: "true"},
			{Name: "yarn.resourcemanager.am.max-attempts", Value: "4"}, {Name: principalProperty, Value: "rm/_HOST@EXAMPLE.COM"},
		}),
		"tez-site.xml": []byte("<configuration/>"),
		sparkFile:      []byte("#spark.authenticate=false\nspark.network.crypto.enabled = false"),
	} {
		check(t, os.WriteFile(filepath.Join(old, name), content, 0o644))
	}
	if err := checkDir(old); err == nil {
		t.Error("it would overwrite the site's own folder")
	}
	if !HasSettings(old) || HasSettings(filepath.Dir(old)) {
		t.Error("a folder of settings is not told from another")
	}
	rewrite(t, old, dir)
	check(t, checkDir(dir))
	check(t, os.Chmod(filepath.Join(dir, tokenFile), 0o644))
	rewrite(t, dir, dir) // As when the token is replaced.

	c, err := conf.Load(func(name string) string { return map[string]string{"HADOOP_CONF_DIR": dir}[name] }, sites...)
	check(t, err)
	for name, want := range map[string]string{
		"fs.defaultFS": "hdfs://old:8020", protectionProperty: "integrity,privacy", tokenFilesProperty: filepath.Join(dir, tokenFile),
		principalProperty: "heddle/b@EXAMPLE.COM", "yarn.resourcemanager.am.max-attempts": "4",
		"yarn.resourcemanager.hostname": "", "yarn.timeline-service.enabled": "",
		"yarn.resourcemanager.ha.rm-ids": "rm1,rm2,rm3", "yarn.resourcemanager.address.rm3": "a:7702", "mapreduce.jobhistory.address": "c:7702",
		"yarn.resourcemanager.scheduler.address.rm1": "${env.HEDDLE_YARN_SCHEDULER}",
	} {
		if got := c.Get(name); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
	const spark = "spark.kerberos.renewal.credentials=ccache\nspark.network.crypto.enabled=true\nspark.authenticate=true\n" +
		"#spark.authenticate=false\nspark.network.crypto.enabled = false"
	for name, want := range map[string]string{"tez-site.xml": "<configuration/>", sparkFile: spark, tokenFile: "HDTS\x00\x00\x00"} {
		content, err := os.ReadFile(filepath.Join(dir, name))
		check(t, err)
		if info, _ := os.Stat(filepath.Join(dir, name)); string(content) != want || info.Mode() != 0o600 {
			t.Errorf("%s has the mode %v and holds %q", name, info.Mode(), content)
		}
	}
}

func TestLibjarsOnTheLocalDiskAreShippedOneByOne(t *testing.T) {
	for defaultFS, want := range map[string]string{"": "false", "file:///": "false", "hdfs://main": ""} {
		files, err := readFolder("")
		check(t, err)
		files.set(conf.Core, "fs.defaultFS", defaultFS)
		files.adapt(cluster, tokenFile)
		if got := files.get("mapreduce.client.libjars.wildcard"); got != want {
			t.Errorf("with the file system %q the wildcard is %q, want %q", defaultFS, got, want)
		}
	}
}

func TestContainersAndProxiesFindNoToken(t *testing.T) {
	dir := t.TempDir()
	rewrite(t, "", dir)
	for _, variable := range []string{"OTHER", "HEDDLE_CONTAINER", "HADOOP_PROXY_USER", "HEDDLE_ACT_FOR"} {
		c, err := conf.Load(func(name string) string { return map[string]string{"HADOOP_CONF_DIR": dir, variable: "x"}[name] }, sites...)
		check(t, err)
		if _, err := os.Stat(c.Get(tokenFilesProperty)); (err == nil) != (variable == "OTHER") {
			t.Errorf("with %s set, looking for the token gave %v", variable, err)
		}
	}
}

func TestTheTokenHasEveryNameThatJavaLooksFor(t *testing.T) {
	issued := &heddlev1.Token{Identifier: []byte("claims"), Password: []byte("password")}
	addresses := map[string][]string{"a": {"10.0.0.1"}, "b": {"10.0.0.2"}}
	fronts := []front{{address: "a:7702"}, {address: "b:7702"}}
	tokens := tokensFor(issued, fronts, func(host string) []string { return addresses[host] }).Tokens
	const services = "10.0.0.1:7702,10.0.0.2:7702,a:7702,b:7702"
	if got := tokens["heddle"]; got.String() != "RM_DELEGATION_TOKEN for "+services || !bytes.HasSuffix(got.Identifier, issued.Identifier) {
		t.Errorf("got %v", got)
	}
	for service := range strings.SplitSeq(services, ",") {
		if got := tokens[service]; got.String() != "MR_DELEGATION_TOKEN for "+service {
			t.Errorf("under %s is %v", service, got)
		}
	}
}
