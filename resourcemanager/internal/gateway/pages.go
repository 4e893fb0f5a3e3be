package gateway

import (
	"context"
	"net/http"

	"github.com/heddle/heddle/api/heddlev1"
)

// Pages adds web pages to the routes of the ResourceManager called self. That runs background for as long as it serves.
type Pages func(
	routes *http.ServeMux, toLeader *Gateway, self string, members func() []*heddlev1.ResourceManager,
) (background func(context.Context))
