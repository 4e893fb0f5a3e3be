package yarnlaunch

import (
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/lazy"
	"github.com/heddle/heddle/internal/cluster/frontenv"
	"github.com/heddle/heddle/internal/cluster/resource"
	"github.com/heddle/heddle/internal/hadoop/ipc/token"
	"github.com/heddle/heddle/internal/hadoop/yarn"
)

const contextVariable = "HEDDLE_CONTAINER"

// A container is the one that this process runs in.
type container struct {
	*heddlev1.ContainerContext
	work      string
	variables map[string]string
}

func currentContainer() (container, error) {
	c := container{ContainerContext: new(heddlev1.ContainerContext), variables: map[string]string{}}
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		c.variables[name] = value
	}
	data, err := os.ReadFile(c.variables[contextVariable])
	if err == nil {
		err = proto.Unmarshal(data, c.ContainerContext)
	}
	if err != nil {
		return c, fmt.Errorf("this must run in a container, whose context %s names: %w", contextVariable, err)
	}
	c.work, err = os.Getwd()
	return c, err
}

// inheritedVariables leaves out what was meant for Heddle's own programs, which may be secrets.
func (c container) inheritedVariables() map[string]string {
	variables := map[string]string{"MALLOC_ARENA_MAX": "4"} // Without it, each of a JVM's threads may keep memory of its own.
	maps.Copy(variables, c.variables)
	maps.DeleteFunc(variables, func(name, _ string) bool { return strings.HasPrefix(name, "HEDDLE_") || name == token.Variable })
	return variables
}

// fixedVariables are those that a launch cannot change.
func (c container) fixedVariables() map[string]string {
	grant := c.GetContainer()
	host, port, _ := net.SplitHostPort(grant.GetNode().GetFronts()[Front]) // The leader grants only nodes with the front.
	localDirs := c.variables[frontenv.ServedDirs]
	return map[string]string{
		"CONTAINER_ID": yarn.ContainerName(yarn.ContainerProto(grant.GetApplicationId(), grant.GetAttempt(), grant.GetId())),
		"NM_HOST":      host, "NM_PORT": port,
		// A node has no pages, but frameworks insist on a number.
		"NM_HTTP_PORT": port,
		"LOCAL_DIRS":   localDirs, "LOCAL_USER_DIRS": localDirs, "LOG_DIRS": c.GetLogDir(),
		"USER": grant.GetUser(), "LOGNAME": grant.GetUser(), "PWD": c.work,
		"HADOOP_TOKEN_FILE_LOCATION": filepath.Join(c.work, tokenFile),
		contextVariable:              c.variables[contextVariable],
		resource.GPUVariable:         c.variables[resource.GPUVariable],
	}
}

var releaseLine = lazy.Regexp(`(?m)^JAVA_VERSION="(?:1\.)?(\d+)`)

// javaVersion is the major version of the Java in a folder, or zero. Since Java 9 each has a file that says.
func javaVersion(home string) int {
	if !filepath.IsAbs(home) {
		return 0
	}
	release, _ := os.ReadFile(filepath.Join(home, "release"))
	match := releaseLine().FindSubmatch(release)
	if match == nil {
		return 0
	}
	version, _ := strconv.Atoi(string(match[1]))
	return version
}
