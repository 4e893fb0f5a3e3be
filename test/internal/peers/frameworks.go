package peers

import (
	"archive/zip"
	"cmp"
	"context"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const (
	flinkVersion = "1.20.1"
	tezVersion   = "0.10.4"

	// QuickJVM is a JAVA_TOOL_OPTIONS for JVMs that live for seconds. It leaves out the
	// optimising compiler, and has the serial collector unless the command names another.
	QuickJVM = "-XX:TieredStopAtLevel=1 -XX:+NeverActAsServerClassMachine -XX:MaxRAM=4g -XX:-UsePerfData " +
		"-XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote -Djava.net.preferIPv4Stack=true"
)

var (
	//go:embed hadoop.sh
	hadoopScript []byte
	//go:embed tez-pom.xml
	tezPOM []byte
)

// A Distribution is all of Hadoop, laid out as in Apache's archive, so that the default class paths find it.
type Distribution struct {
	// Home is the HADOOP_HOME, with the commands hadoop, mapred and yarn in bin.
	Home string
}

// InstallDistribution needs mvn and java.
func InstallDistribution(ctx context.Context) (Distribution, error) {
	home, err := install(ctx, "hadoop-home-"+HadoopVersion, func(dir string) error {
		if err := fetchHadoop(ctx, dir, "--activate-profiles=yarn"); err != nil {
			return err
		}
		return Distribution{dir}.layOut()
	})
	return Distribution{home}, err
}

func (d Distribution) layOut() error {
	jars, err := os.ReadDir(filepath.Join(d.Home, "jars"))
	if err != nil {
		return err
	}
	for _, jar := range jars {
		folder := "common"
		switch name := strings.TrimPrefix(jar.Name(), "hadoop-"); {
		case strings.HasPrefix(name, "mapreduce-"):
			folder = "mapreduce"
		case slices.Contains([]string{"distcp", "rumen", "sls", "streaming"}, strings.Split(name, "-")[0]):
			folder = "tools/lib"
		}
		link := filepath.Join(d.Home, "share", "hadoop", folder, jar.Name())
		if err := cmp.Or(os.MkdirAll(filepath.Dir(link), 0o777), os.Link(filepath.Join(d.Home, "jars", jar.Name()), link)); err != nil {
			return err
		}
	}
	return cmp.Or(os.MkdirAll(d.Command(""), 0o777), os.WriteFile(d.Command("hadoop"), hadoopScript, 0o777),
		os.Symlink("hadoop", d.Command("mapred")), os.Symlink("hadoop", d.Command("yarn")))
}

// Command returns the path of hadoop, mapred or yarn.
func (d Distribution) Command(name string) string { return filepath.Join(d.Home, "bin", name) }

// Jar returns the path of one of Hadoop's own jars, such as "mapreduce-examples".
func (d Distribution) Jar(name string) string {
	return filepath.Join(d.Home, "jars", "hadoop-"+name+"-"+HadoopVersion+".jar")
}

// ClassPath has all the jars.
func (d Distribution) ClassPath() string { return filepath.Join(d.Home, "jars", "*") }

// Spark is an installation of Spark.
type Spark struct {
	// Home is the SPARK_HOME, and Python an interpreter for it.
	Home, Python string
}

// InstallSparkHome needs python3.
func InstallSparkHome(ctx context.Context) (Spark, error) {
	python, err := InstallSpark(ctx)
	if err != nil {
		return Spark{}, err
	}
	home, err := only(filepath.Join(filepath.Dir(python), "..", "lib", "*", "site-packages", "pyspark"))
	return Spark{home, python}, err
}

// Submit is the path of spark-submit.
func (s Spark) Submit() string { return filepath.Join(s.Home, "bin", "spark-submit") }

// InstallFlink returns a FLINK_HOME without the libraries for tables, Scala and metrics, which every job would ship.
func InstallFlink(ctx context.Context) (home string, err error) {
	dir, err := install(ctx, "flink-"+flinkVersion, func(dir string) error {
		// PyPI has the scripts in one package and the jars in another. None of the Python is run.
		download := func(args ...string) error {
			return run(exec.CommandContext(ctx, "python3",
				append([]string{"-m", "pip", "download", "--quiet", "--no-deps", "--dest", dir}, args...)...))
		}
		err := cmp.Or(download("apache-flink-libraries=="+flinkVersion),
			download("--only-binary=:all:", "--python-version=3.11", "--platform=manylinux1_x86_64", "apache-flink=="+flinkVersion))
		if err != nil {
			return err
		}
		scripts, scriptsErr := only(filepath.Join(dir, "*.whl"))
		jars, jarsErr := only(filepath.Join(dir, "*.tar.gz"))
		if err := errors.Join(scriptsErr, jarsErr); err != nil {
			return err
		}
		home := filepath.Join(dir, "pyflink")
		return cmp.Or(
			run(exec.CommandContext(ctx, "python3", "-m", "zipfile", "--extract", scripts, dir)),
			run(exec.CommandContext(ctx, "tar", "--extract", "--file", jars, "--directory", home, "--no-same-owner", "--strip-components=2",
				"--wildcards", "*/deps/bin/*", "*/deps/lib/flink-dist-*", "*/deps/lib/flink-connector-files-*", "*/deps/lib/log4j-*")),
			os.Chmod(filepath.Join(home, "bin", "flink"), 0o777), os.Mkdir(filepath.Join(home, "plugins"), 0o777),
			os.Mkdir(filepath.Join(home, "opt"), 0o777), os.Remove(jars),
		)
	})
	return filepath.Join(dir, "pyflink"), err
}

// Tez is an installation of Tez that takes Hadoop's jars from the node.
type Tez struct {
	// ClassPath is what a client adds to HADOOP_CLASSPATH.
	ClassPath string
	// Archive is the file to put at tez.lib.uris, and Examples the jar of examples.
	Archive, Examples string
}

// InstallTez needs mvn.
func InstallTez(ctx context.Context) (Tez, error) {
	const archive = "tez.tar.gz"
	dir, err := install(ctx, "tez-"+tezVersion, func(dir string) error {
		if err := fetchJars(ctx, dir, tezPOM, "-Dtez.version="+tezVersion); err != nil {
			return err
		}
		return run(exec.CommandContext(ctx, "tar", "-czf", filepath.Join(dir, archive), "-C", filepath.Join(dir, "jars"), "."))
	})
	return Tez{
		ClassPath: filepath.Join(dir, "jars", "*"), Archive: filepath.Join(dir, archive),
		Examples: filepath.Join(dir, "jars", "tez-examples-"+tezVersion+".jar"),
	}, err
}

// BuildJar compiles a Java source file, and returns the path of a jar of its classes.
func BuildJar(ctx context.Context, source, classPath string) (string, error) {
	text, err := os.ReadFile(source)
	if err != nil {
		return "", err
	}
	name := strings.TrimSuffix(filepath.Base(source), ".java")
	dir, err := install(ctx, fmt.Sprintf("jar-%s-%.8x", name, sha256.Sum256(append(text, classPath...))), func(dir string) error {
		classes := filepath.Join(dir, "classes")
		if err := run(withQuickJVM(exec.CommandContext(ctx, "javac", "-proc:none", "-cp", classPath, "-d", classes, source))); err != nil {
			return err
		}
		file, err := os.Create(filepath.Join(dir, name+".jar"))
		if err != nil {
			return err
		}
		jar := zip.NewWriter(file)
		return errors.Join(jar.AddFS(os.DirFS(classes)), jar.Close(), file.Close())
	})
	return filepath.Join(dir, name+".jar"), err
}

func withQuickJVM(cmd *exec.Cmd) *exec.Cmd {
	cmd.Env = append(os.Environ(), "JAVA_TOOL_OPTIONS="+QuickJVM)
	return cmd
}

// only returns the one file that a pattern matches.
func only(pattern string) (string, error) {
	matches, _ := filepath.Glob(pattern) // A bad pattern matches nothing.
	if len(matches) != 1 {
		return "", fmt.Errorf("%s matches %q, not one file", pattern, matches)
	}
	return matches[0], nil
}
