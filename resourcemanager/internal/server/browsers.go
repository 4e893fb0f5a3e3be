package server

import (
	"context"
	"crypto/tls"
	"net/url"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/api/heddlev1"
)

func (s clientService) GetBrowserAuthority(
	ctx context.Context, _ *heddlev1.GetBrowserAuthorityRequest,
) (*heddlev1.BrowserAuthority, error) {
	if err := s.requireLead(ctx); err != nil {
		return nil, err
	}
	var hosts []string
	for _, member := range s.Members() {
		if site, err := url.Parse(member.GetHttpUrl()); err == nil && site.Scheme == "https" {
			hosts = append(hosts, site.Hostname())
		}
	}
	if len(hosts) == 0 {
		return nil, status.Error(codes.FailedPrecondition, "no ResourceManager serves its web pages over HTTPS")
	}
	pem, err := s.Authority.BrowserRoots(hosts)
	return &heddlev1.BrowserAuthority{Pem: pem}, err
}

// BrowserCertificate is for the host of this ResourceManager's web pages.
func (s *Server) BrowserCertificate() (tls.Certificate, error) {
	site, err := url.Parse(s.HTTPURLs[s.Credentials.Name])
	if err != nil {
		return tls.Certificate{}, err
	}
	return s.Authority.BrowserCertificate(site.Hostname())
}
