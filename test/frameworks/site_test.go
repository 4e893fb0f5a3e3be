//go:build integration

package frameworks

import (
	"cmp"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/multistore"
	"github.com/heddle/heddle/internal/storage/storagetest"
	"github.com/heddle/heddle/test/internal/harness"
	"github.com/heddle/heddle/test/internal/peers"
)

// A site has switched from YARN to Heddle, and kept its Hadoop, its files and their settings.
type site struct {
	t      *testing.T
	hadoop peers.Distribution
	// cluster is the admin's view of three ResourceManagers and three nodes.
	cluster *harness.Cluster
	// user runs heddle as somebody who is no admin, with the HADOOP_CONF_DIR that "heddle yarn configure" wrote.
	user    *harness.Sandbox
	confDir string
	fs      fileSystem
	// files is a folder of the user's, and control one on local disk. Each test has its own.
	files   storagetest.Place
	control string
	// clients are the frameworks' commands that the test has started.
	clients []*harness.Command
}

// A fileSystem is where a site keeps its data.
type fileSystem struct {
	// confDir has the site's settings from before the switch.
	confDir string
	user    string
	home    storage.Path
	// userEnv and serviceEnv log the user and Heddle's services in.
	userEnv, serviceEnv []string
	// javaOptions are what every JVM needs.
	javaOptions string
}

// hdfsSettings lift the small block size of other tests, since frameworks stage large jars.
var hdfsSettings = map[string]string{"dfs.blocksize": "128m"}

func newSite(t *testing.T) *site {
	return &site{t: t, hadoop: must(peers.InstallDistribution(t.Context()))(t), user: harness.New(t)}
}

func (s *site) localDisk() fileSystem {
	home := s.user.Path("disk")
	fs := fileSystem{confDir: s.user.Path("old-conf"), user: must(user.Current())(s.t).Username, home: must(storage.Parse(home))(s.t)}
	check(s.t, cmp.Or(os.Mkdir(fs.confDir, 0o777), peers.WriteSite(filepath.Join(fs.confDir, "core-site.xml"), map[string]string{
		"hadoop.tmp.dir": s.user.Path("tmp"), "yarn.app.mapreduce.am.staging-dir": home, "tez.staging-dir": filepath.Join(home, "tez"),
	})))
	return fs
}

// startHDFS starts one without Kerberos. The services' Unix account may not read the user's files in it.
func (s *site) startHDFS() fileSystem {
	h := must(peers.StartHDFSAs(s.t.Context(), s.user.Path("hdfs"), "hdfs", hdfsSettings))(s.t)
	s.t.Cleanup(h.Close)
	fs := s.makeHome(h, "HADOOP_USER_NAME=hdfs")
	fs.userEnv = []string{"HADOOP_USER_NAME=" + fs.user}
	return fs
}

func (s *site) makeHome(h *peers.HDFS, superuserEnv ...string) fileSystem {
	ctx, root := s.t.Context(), must(storage.Parse("hdfs://"+peers.NameService))(s.t)
	fs := fileSystem{confDir: h.Hadoop.ConfDir, user: "ada", home: root.Join("user", "ada")}
	store := s.open(root, append(superuserEnv, "HADOOP_CONF_DIR="+fs.confDir))
	chmod, chown := store.(storage.ModeSetter).Chmod, store.(storage.OwnerSetter).Chown
	check(s.t, cmp.Or(
		store.Mkdir(ctx, root.Join("tmp")), chmod(ctx, root.Join("tmp"), 0o777),
		storage.MkdirAll(ctx, store, fs.home), chmod(ctx, fs.home, 0o700), chown(ctx, fs.home, fs.user, ""),
	))
	return fs
}

func (s *site) open(path storage.Path, environment []string) storage.Store {
	values := map[string]string{}
	for _, variable := range environment {
		name, value, _ := strings.Cut(variable, "=")
		values[name] = value
	}
	stores := multistore.New(func(name string) string { return values[name] })
	s.t.Cleanup(func() { _ = stores.Close() })
	return must(stores.For(path))(s.t)
}

// start starts Heddle, and does what its manual tells the user to.
func (s *site) start(fs fileSystem) {
	s.fs = fs
	s.writeOldSettings()
	java := strings.TrimSpace(peers.QuickJVM + " " + fs.javaOptions)
	s.cluster = s.user.WithEnv(fs.serviceEnv...).WithEnv("HADOOP_HOME="+s.hadoop.Home, "HADOOP_CONF_DIR="+fs.confDir).
		StartDev(harness.DevOptions{
			YARN: true, ResourceManagers: 3, Nodes: 3, NodeMemory: "4GiB", NodeCPUs: "4",
			NodeSettings: fmt.Sprintf("environment: {JAVA_TOOL_OPTIONS: %q}", java),
		})
	s.user = s.user.WithEnv(fs.userEnv...).WithEnv("JAVA_TOOL_OPTIONS=" + java)
	s.user, s.confDir = s.configure(fs.user)
	s.files = storagetest.Place{T: s.t, Store: s.open(fs.home, slices.Concat(fs.userEnv, []string{"HADOOP_CONF_DIR=" + fs.confDir}))}
	s.makeFolders()
}

// configure enrols a user, who runs "heddle yarn configure".
func (s *site) configure(name string) (_ *harness.Sandbox, confDir string) {
	confDir = s.user.Path("conf-" + name)
	user := s.user.WithEnv("HEDDLE_CLUSTER="+s.cluster.AddUser(name), "HADOOP_CONF_DIR="+s.fs.confDir)
	user.MustRun("yarn", "configure", "--from", s.fs.confDir, confDir)
	return user.WithEnv("HADOOP_CONF_DIR=" + confDir), confDir
}

// writeOldSettings names a ResourceManager that is gone, and makes jobs small and quick.
func (s *site) writeOldSettings() {
	for name, properties := range map[string]map[string]string{
		"yarn-site.xml": {
			"yarn.resourcemanager.address":                             "127.0.0.1:1",
			"yarn.resourcemanager.scheduler.address":                   "127.0.0.1:1",
			"yarn.client.application-client-protocol.poll-interval-ms": "50",
		},
		"mapred-site.xml": {
			"mapreduce.framework.name":                              "yarn",
			"mapreduce.jobhistory.address":                          "127.0.0.1:1",
			"mapreduce.client.completion.pollinterval":              "200",
			"mapreduce.client.progressmonitor.pollinterval":         "200",
			"mapreduce.map.speculative":                             "false",
			"mapreduce.reduce.speculative":                          "false",
			"mapreduce.job.reduce.slowstart.completedmaps":          "1",
			"mapreduce.task.io.sort.mb":                             "8",
			"yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms": "200",
			"yarn.app.mapreduce.am.resource.mb":                     "1024",
			"yarn.app.mapreduce.am.command-opts":                    "-Xmx512m",
		},
	} {
		check(s.t, peers.WriteSite(filepath.Join(s.fs.confDir, name), properties))
	}
}

func (s *site) makeFolders() {
	s.files = storagetest.NewPlace(s.t, s.files.Store, s.fs.home)
	s.control = s.user.Path("control", s.files.Dir.Base())
	check(s.t, os.MkdirAll(s.control, 0o777))
}

// run runs a subtest, with folders of its own.
func (s *site) run(name string, test func(*site)) {
	s.t.Run(name, func(t *testing.T) {
		sub := *s
		sub.t, sub.cluster, sub.user = t, s.cluster.For(t), s.user.For(t)
		test(sub.fork())
	})
}

// fork returns the same site with other folders, for one more job.
func (s *site) fork() *site {
	other := *s
	other.clients = nil
	other.makeFolders()
	s.t.Cleanup(other.endApplications)
	return &other
}

// runParallel is run for a subtest that may share the cluster with its siblings.
func (s *site) runParallel(name string, test func(*site)) {
	s.run(name, func(s *site) {
		s.t.Parallel()
		test(s)
	})
}

// path returns the URL of a file in the test's folder.
func (s *site) path(name string) string {
	url := s.files.Dir.Join(name).String()
	if strings.HasPrefix(url, "/") {
		return "file://" + url
	}
	return url
}

// read returns the files below one of the test's folders, by relative name, without the local file system's checksums.
func (s *site) read(dir string) map[string]string {
	s.t.Helper()
	return readFiles(storagetest.Place{T: s.t, Store: s.files.Store, Dir: s.files.Dir.Join(dir)})
}

func readFiles(place storagetest.Place) map[string]string {
	place.Helper()
	files := place.Files()
	for name := range files {
		if strings.HasSuffix(name, ".crc") {
			delete(files, name)
		}
	}
	return files
}

// signal makes a file that a job waits for.
func (s *site) signal(name string) { s.user.Write(filepath.Join(s.control, name), "") }

// awaitSignal waits for a job to make a file.
func (s *site) awaitSignal(client *harness.Command, name string) {
	s.t.Helper()
	client.Await("the job to make "+name, func() bool { return s.user.Exists(filepath.Join(s.control, name)) })
}

func testdata(t testing.TB, name string) string {
	return must(filepath.Abs(filepath.Join("testdata", name)))(t)
}
