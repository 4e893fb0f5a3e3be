package peers

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/xml"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"
)

// HadoopVersion is the release that tests compare with.
const HadoopVersion = "3.4.2"

//go:embed hadoop-pom.xml
var hadoopPOM []byte

const logSettings = `log4j.rootLogger=${peer.log.level},console
log4j.appender.console=org.apache.log4j.ConsoleAppender
log4j.appender.console.target=System.err
log4j.appender.console.layout=org.apache.log4j.PatternLayout
log4j.appender.console.layout.ConversionPattern=%d{ISO8601} %p %c{2}: %m%n
log4j.logger.org.apache.hadoop.util.NativeCodeLoader=ERROR
`

// Hadoop is an installation of Hadoop's jars, without its native library.
type Hadoop struct {
	// ConfDir holds site files. Without it, commands use the local file system
	// and the local job runner.
	ConfDir string
	// LogLevel is Log4j's, and INFO if empty.
	LogLevel string
	// Krb5Conf and TicketCache are the files of a Kerberos login, if there is one.
	Krb5Conf, TicketCache string
	// User is the name that commands claim without Kerberos, in place of the Unix account's.
	User string

	dir string
}

// InstallHadoop needs mvn and java.
func InstallHadoop(ctx context.Context) (Hadoop, error) {
	dir, err := install(ctx, "hadoop-"+HadoopVersion, func(dir string) error { return fetchHadoop(ctx, dir) })
	return Hadoop{dir: dir}, err
}

func fetchHadoop(ctx context.Context, dir string, mavenOptions ...string) error {
	// The daemons insist on their web pages' directories, which the jars lack.
	for _, app := range []string{"hdfs", "datanode", "static"} {
		if err := os.MkdirAll(filepath.Join(dir, "resources", "webapps", app), 0o777); err != nil {
			return err
		}
	}
	if err := os.WriteFile(filepath.Join(dir, "resources", "log4j.properties"), []byte(logSettings), 0o666); err != nil {
		return err
	}
	return fetchJars(ctx, dir, hadoopPOM, append(mavenOptions, "-Dhadoop.version="+HadoopVersion)...)
}

// fetchJars puts what a POM depends on in dir/jars.
func fetchJars(ctx context.Context, dir string, pom []byte, mavenOptions ...string) error {
	file := filepath.Join(dir, "pom.xml")
	if err := cmp.Or(os.MkdirAll(dir, 0o777), os.WriteFile(file, pom, 0o666)); err != nil {
		return err
	}
	// Two of Maven's processes may spoil each other's downloads.
	repository := filepath.Join(filepath.Dir(dir), "maven")
	lock := flock.New(repository + ".lock")
	if _, err := lock.TryLockContext(ctx, lockInterval); err != nil {
		return err
	}
	defer lock.Close()
	return run(withQuickJVM(exec.CommandContext(ctx, "mvn", append(mavenOptions, "--batch-mode", "--quiet", "--file", file,
		"-Dmaven.repo.local="+repository, "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies",
		"-DincludeScope=runtime", "-DoutputDirectory="+filepath.Join(dir, "jars"))...)))
}

// ClassPath returns what java and javac need to find Hadoop and its settings.
func (h Hadoop) ClassPath() string {
	path := filepath.Join(h.dir, "resources") + ":" + filepath.Join(h.dir, "jars", "*")
	if h.ConfDir != "" {
		return h.ConfDir + ":" + path
	}
	return path
}

// Java returns a command that runs a class, or a .java file, with Hadoop on its
// class path. Options for the JVM may come first. The JVM is set up to start
// quickly, so it is not the one to benchmark.
func (h Hadoop) Java(ctx context.Context, args ...string) *exec.Cmd {
	quick := []string{"-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"}
	if h.Krb5Conf != "" {
		quick = append(quick, "-Djava.security.krb5.conf="+h.Krb5Conf)
	}
	if h.User != "" {
		quick = append(quick, "-DHADOOP_USER_NAME="+h.User)
	}
	cmd := exec.CommandContext(ctx, "java", slices.Concat(quick, h.options(), args)...)
	if h.TicketCache != "" {
		cmd.Env = append(os.Environ(), "KRB5CCNAME="+h.TicketCache)
	}
	return cmd
}

// options are what any JVM needs to run Hadoop.
func (h Hadoop) options() []string {
	return []string{
		"-XX:-UsePerfData", "--add-opens=java.base/java.lang=ALL-UNNAMED", "-Djava.net.preferIPv4Stack=true",
		"-Dfile.encoding=UTF-8", "-Dpeer.log.level=" + cmp.Or(h.LogLevel, "INFO"), "-Dhadoop.home.dir=" + h.dir,
		"-cp", h.ClassPath(),
	}
}

// Streaming is "hadoop jar hadoop-streaming.jar".
func (h Hadoop) Streaming(ctx context.Context, args ...string) *exec.Cmd {
	return h.Java(ctx, append([]string{"org.apache.hadoop.streaming.HadoopStreaming"}, args...)...)
}

// FS is "hadoop fs".
func (h Hadoop) FS(ctx context.Context, args ...string) *exec.Cmd {
	return h.Java(ctx, append([]string{"org.apache.hadoop.fs.FsShell"}, args...)...)
}

// WriteSite writes properties as one of Hadoop's site files.
func WriteSite(name string, properties map[string]string) error {
	type property struct {
		Name  string `xml:"name"`
		Value string `xml:"value"`
	}
	var site struct {
		XMLName    xml.Name   `xml:"configuration"`
		Properties []property `xml:"property"`
	}
	for _, key := range slices.Sorted(maps.Keys(properties)) {
		site.Properties = append(site.Properties, property{key, properties[key]})
	}
	data, err := xml.MarshalIndent(site, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(name, data, 0o666)
}
