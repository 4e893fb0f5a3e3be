package nodemanager

import (
	"errors"
	"fmt"
	"math"
	"net"
	"strconv"
	"strings"

	"github.com/heddle/heddle/nodemanager/internal/front"
)

// YARNConfig is for the front through which YARN's frameworks run their containers on the node.
type YARNConfig struct {
	// Listen is the host and port of YARN's container protocol. Without it the front is off.
	// The port 0 stands for a free one, which the node keeps across restarts.
	Listen string `yaml:"listen,omitempty"`
	// ShufflePort is that of Hadoop's shuffle service, by default the one after Listen's.
	ShufflePort int `yaml:"shufflePort,omitempty"`
	// JavaHome is the containers' JAVA_HOME. The default is the NodeManager's, or else where its PATH has java.
	JavaHome string `yaml:"javaHome,omitempty"`
	// HadoopHome is where Hadoop's jars are, by default the NodeManager's HADOOP_HOME.
	HadoopHome string `yaml:"hadoopHome,omitempty"`
	// HadoopConfDir has the site files for containers. The default is the NodeManager's
	// HADOOP_CONF_DIR, or else etc/hadoop in HadoopHome.
	HadoopConfDir string `yaml:"hadoopConfDir,omitempty"`
}

// A Front serves another system's protocol on a node. Package yarn makes one.
type Front = front.Front

func (y YARNConfig) check() error {
	if y.Listen == "" {
		if y != (YARNConfig{}) {
			return errors.New("yarn.listen is not set, so the other settings under yarn would do nothing")
		}
		return nil
	}
	_, text, _ := net.SplitHostPort(y.Listen)
	port, err := strconv.ParseUint(text, 10, 16)
	switch {
	case err != nil:
		return fmt.Errorf("yarn.listen is %q, which is not a host and port", y.Listen)
	case y.ShufflePort < 0 || y.ShufflePort > math.MaxUint16:
		return fmt.Errorf("yarn.shufflePort is %d, which is not a port", y.ShufflePort)
	case port != 0 && y.ShufflePort == int(port), port == math.MaxUint16 && y.ShufflePort == 0:
		return errors.New("yarn.shufflePort must name another port than yarn.listen")
	}
	return nil
}

// openFront binds the front's ports, if it is on.
func (n *node) openFront() (err error) {
	if n.config.YARN.Listen == "" {
		return nil
	}
	if n.config.OpenYARN == nil {
		return errors.New("yarn.listen is set, but this program was built without the YARN front: set Config.OpenYARN")
	}
	for _, dir := range n.config.WorkDirs {
		// Frameworks put these paths in lists and shell commands, unquoted.
		if at := strings.IndexAny(dir, " \t\n,:;&|<>()$`'\"\\*?"); at >= 0 {
			return fmt.Errorf("YARN's frameworks cannot work in %s, since its path has %q: change workDirs", dir, dir[at])
		}
	}
	if n.front, err = n.config.OpenYARN(n.config); err != nil {
		return fmt.Errorf("yarn: %w", err)
	}
	n.onClose(n.front.Close)
	return nil
}
