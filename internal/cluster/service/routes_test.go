package service

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestOtherSitesLearnOnlyWhetherWebPagesAreReady(t *testing.T) {
	for name, c := range map[string]struct {
		method   string
		others   http.Handler
		readable bool
	}{
		"a ResourceManager's status": {http.MethodHead, http.NotFoundHandler(), true},
		"a ResourceManager's reason": {http.MethodGet, http.NotFoundHandler(), false},
		"a NodeManager's status":     {http.MethodHead, nil, false},
	} {
		endpoint := Endpoint{Metrics: NewRegistry(), Ready: func() error { return errors.New("the disk is full") }, Others: c.others}
		answer := httptest.NewRecorder()
		endpoint.routes().ServeHTTP(answer, httptest.NewRequestWithContext(t.Context(), c.method, "/readyz", nil))
		readable := answer.Header().Get("Access-Control-Allow-Origin") != ""
		if answer.Code != http.StatusServiceUnavailable || readable != c.readable || readable && answer.Body.Len() > 0 {
			t.Errorf("%s: got %d %q with %v", name, answer.Code, answer.Body, answer.Header())
		}
	}
}
