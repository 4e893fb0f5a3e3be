// Package yarn has the ResourceManager's YARN front. It is apart so that a job's executable,
// which holds a ResourceManager for its embedded cluster, does not link it.
package yarn

import (
	"github.com/heddle/heddle/resourcemanager"
	"github.com/heddle/heddle/resourcemanager/internal/yarnfront"
)

// Front returns the value for [resourcemanager.Config.ServeYARN].
func Front() resourcemanager.Front { return yarnfront.Serve }
