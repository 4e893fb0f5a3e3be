// Package pages has the ResourceManager's web pages. It is apart so that a job's executable,
// which holds a ResourceManager for its embedded cluster, does not link them.
package pages

import (
	"context"
	"net/http"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/resourcemanager"
	"github.com/heddle/heddle/resourcemanager/internal/gateway"
	"github.com/heddle/heddle/resourcemanager/internal/web"
)

// All returns the value for [resourcemanager.Config.Pages].
func All() resourcemanager.Pages {
	return func(
		routes *http.ServeMux, toLeader *gateway.Gateway, self string, members func() []*heddlev1.ResourceManager,
	) func(context.Context) {
		site := web.New(toLeader, self, members)
		site.Register(routes)
		return site.SampleUsage
	}
}
