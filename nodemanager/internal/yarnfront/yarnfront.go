// Package yarnfront serves YARN's container protocol and Hadoop's shuffle on a node. The containers that it starts
// are the node's like any other, and their program is the launcher of package yarnlaunch.
package yarnfront

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"golang.org/x/sync/errgroup"

	"github.com/heddle/heddle/internal/hadoop/yarn"
	"github.com/heddle/heddle/nodemanager/internal/front"
)

// Config has the node's settings under yarn.
type Config struct {
	Listen                              string
	ShufflePort                         int
	JavaHome, HadoopHome, HadoopConfDir string
	StateDir                            string
	// Getenv gives the defaults of the three folders.
	Getenv func(string) string
	Log    *slog.Logger
}

// Open binds the front's two ports.
func Open(config Config) (*front.Front, error) {
	environment, err := config.environment()
	if err != nil {
		return nil, err
	}
	calls, fetches, err := config.listen()
	if err != nil {
		return nil, err
	}
	shufflePort := binary.BigEndian.AppendUint32(nil, uint32(portOf(fetches)))
	environment["NM_AUX_SERVICE_"+shuffleService] = base64.StdEncoding.EncodeToString(shufflePort)
	return &front.Front{
		Name: yarn.Front, Port: strconv.Itoa(portOf(calls)), Environment: environment,
		Serve: func(ctx context.Context, node front.Node) error {
			node.Log.Info("YARN front started", "address", calls.Addr().String(), "shuffle", fetches.Addr().String(),
				"javaHome", environment["JAVA_HOME"], "hadoopHome", environment["HADOOP_HOME"], "hadoopConfDir", environment["HADOOP_CONF_DIR"])
			group, ctx := errgroup.WithContext(ctx)
			group.Go(func() error { return serveContainers(ctx, calls, node, shufflePort) })
			group.Go(func() error { return serveShuffle(ctx, fetches, node.Containers.FileKey, node.Files, node.Log) })
			return group.Wait()
		},
		Close: func() {
			calls.Close()
			fetches.Close()
		},
	}, nil
}

func portOf(listener net.Listener) int { return listener.Addr().(*net.TCPAddr).Port }

// environment tells containers where Java and Hadoop are. A node may have neither, since jobs can ship their own.
func (c Config) environment() (map[string]string, error) {
	hadoop := cmp.Or(c.HadoopHome, c.Getenv("HADOOP_HOME"))
	site := cmp.Or(c.HadoopConfDir, c.Getenv("HADOOP_CONF_DIR"))
	if inHome := filepath.Join(hadoop, "etc", "hadoop"); site == "" && hadoop != "" && isFolder(inHome) {
		site = inHome
	}
	variables := map[string]string{}
	for _, folder := range []struct{ setting, variable, path string }{
		{"javaHome", "JAVA_HOME", cmp.Or(c.JavaHome, c.Getenv("JAVA_HOME"), javaOnPath())},
		{"hadoopHome", "HADOOP_HOME", hadoop},
		{"hadoopConfDir", "HADOOP_CONF_DIR", site},
	} {
		if folder.path == "" {
			continue
		}
		path, err := filepath.Abs(folder.path)
		if err != nil || !isFolder(path) {
			return nil, fmt.Errorf("%s, or else %s, names %s, which is not a folder", folder.setting, folder.variable, folder.path)
		}
		variables[folder.variable] = path
	}
	for _, part := range []string{"HADOOP_COMMON_HOME", "HADOOP_HDFS_HOME", "HADOOP_YARN_HOME", "HADOOP_MAPRED_HOME"} {
		home := variables["HADOOP_HOME"]
		if c.HadoopHome == "" {
			home = cmp.Or(c.Getenv(part), home) // Distributions keep the parts apart.
		}
		if home != "" {
			variables[part] = home
		}
	}
	if variables["JAVA_HOME"] == "" {
		c.Log.Warn("the YARN front has found no Java, so only jobs that bring their own will run: set yarn.javaHome")
	}
	return variables, nil
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func javaOnPath() string {
	java, err := exec.LookPath("java")
	if err == nil {
		java, err = filepath.EvalSymlinks(java)
	}
	if err != nil {
		return ""
	}
	return filepath.Dir(filepath.Dir(java))
}
