// Package pages has the ResourceManager's web pages. It is apart so that a job's executable,
// which holds a ResourceManager for its embedded cluster, does not link them.
package pages

import (
	"github.com/heddle/heddle/resourcemanager"
	"github.com/heddle/heddle/resourcemanager/internal/web"
)

// All returns the value for [resourcemanager.Config.Pages].
func All() resourcemanager.Pages { return web.Register }
