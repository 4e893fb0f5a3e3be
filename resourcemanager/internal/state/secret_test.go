package state

import (
	"testing"

	"github.com/heddle/heddle/resourcemanager/internal/statepb"
)

func TestASecretNeedsFormat2AndIsDroppedAtTheEnd(t *testing.T) {
	s := newScript(t)
	app := s.start("")
	s.do(`update_application {application: %d sealed_secret: "sealed"}`, app.Number)
	s.do(`update_application {application: %d priority: 1}`, app.Number)
	s.require(string(app.SealedSecret) == "sealed", "another change leaves the secret")
	s.do(`finish {%s succeeded: true}`, live(app))
	s.endAll(app)
	s.require(app.IsSettled() && app.SealedSecret == nil, "the secret is dropped")

	op := &statepb.UpdateApplication{SealedSecret: []byte("sealed")}
	s.require(FormatOf(&statepb.Operation{Kind: &statepb.Operation_UpdateApplication{UpdateApplication: op}}) == 2, "it needs format 2")
}
