package yarnmaster

import (
	"math"
	"strings"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/hadoop/yarnpb"
)

// status is what the application's watchers are told.
type status struct {
	waiting    string
	registered bool
	host, url  string
	port       uint32
	progress   float64
	// refusal is why Java's last call failed. MapReduce only logs that, and repeats the call for minutes.
	refusal string
	// final replaces all the above once Java has unregistered.
	final *heddlev1.Summary
}

func (s *status) register(request *yarnpb.RegisterApplicationMasterRequest) {
	*s = status{registered: true, host: validText(request.GetHost()), port: uint32(max(request.GetRpcPort(), 0))}
}

func (s *status) update(request *yarnpb.AllocateRequest, refusal error) {
	if refusal != nil {
		s.refusal = validText(refusal.Error())
		return
	}
	s.refusal = ""
	if progress := float64(request.GetProgress()); !math.IsNaN(progress) {
		s.progress = min(max(progress, 0), 1)
	}
}

func (s *status) summary() *heddlev1.Summary {
	if s.final != nil {
		return s.final
	}
	summary := &heddlev1.Summary{Progress: s.progress, Waiting: s.waiting}
	if s.registered {
		summary.Endpoint = &heddlev1.Endpoint{Host: s.host, Port: s.port, Url: s.url}
	}
	if s.refusal != "" {
		summary.Notices = []string{"a request of the framework's ApplicationMaster was refused: " + s.refusal}
	}
	return summary
}

// pageURL completes a tracking URL, which may lack its scheme.
func pageURL(tracking string) string {
	switch tracking = validText(strings.TrimSpace(tracking)); {
	case tracking == "" || tracking == "N/A":
		return ""
	case strings.Contains(tracking, "://"):
		return tracking
	default:
		return "http://" + tracking
	}
}

// validText makes a string of Hadoop's messages fit for Heddle's, which must be UTF-8.
func validText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }
