// Package yarn has the NodeManager's YARN front. It is apart so that a job's executable, which holds a
// NodeManager for its embedded cluster, does not link it.
package yarn

import (
	"os"

	"github.com/heddle/heddle/internal/yarn/yarnlaunch"
	"github.com/heddle/heddle/nodemanager"
	"github.com/heddle/heddle/nodemanager/internal/yarnfront"
)

// Init belongs at the start of main in a program that uses [Open]. Each of the front's containers begins as
// another copy of the program, in which Init does not return.
func Init() { yarnlaunch.Serve() }

// Open is the value for [nodemanager.Config.OpenYARN].
func Open(config nodemanager.Config) (*nodemanager.Front, error) {
	y := config.YARN
	return yarnfront.Open(yarnfront.Config{
		Listen: y.Listen, ShufflePort: y.ShufflePort, StateDir: config.StateDir,
		JavaHome: y.JavaHome, HadoopHome: y.HadoopHome, HadoopConfDir: y.HadoopConfDir, Getenv: os.Getenv, Log: config.Logger,
	})
}
