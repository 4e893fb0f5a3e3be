package web

import (
	"net/http"
	"net/url"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/resourcemanager/internal/gateway"
)

// redirect leads from the addresses of YARN's pages, and those with a slash too many, to ours.
func redirect(r *http.Request, _ *gateway.Client) (string, error) {
	section, rest, _ := strings.Cut(strings.TrimPrefix(r.PathValue("path"), "cluster/"), "/")
	item, below, _ := strings.Cut(rest, "/")
	fromYARN := strings.HasPrefix(r.URL.Path, "/cluster/")
	switch {
	case fromYARN && (section == "apps" || section == "nodes"):
		query := r.URL.Query()
		if item != "" {
			query.Set("state", item)
		}
		return (&url.URL{Path: "/" + section, RawQuery: query.Encode()}).String(), nil
	case fromYARN && section == "scheduler":
		return "/queues", nil
	case fromYARN && section == "cluster":
		return "/", nil
	case (fromYARN && section == "app" || section == "proxy") && item != "" && below == "":
		return appPath(item), nil
	case strings.HasSuffix(r.URL.Path, "/"):
		return (&url.URL{Path: "/" + strings.Trim(r.URL.Path, "/"), RawQuery: r.URL.RawQuery}).String(), nil
	default:
		return "", status.Errorf(codes.NotFound, "There is no page at %.200s.", r.URL.Path)
	}
}
