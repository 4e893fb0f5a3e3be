package rpc

import (
	"strings"
	"testing"

	"google.golang.org/grpc/metadata"

	"github.com/heddle/heddle/internal/base/version"
)

func TestCallersNeedAProtocolInCommon(t *testing.T) {
	for stated, refusal := range map[string]string{
		stateProtocols()[protocolKey]: "",
		"1-99":                        "",
		"98-99":                       "but the caller needs 98 or later: upgrade the server",
		"0-0":                         "but the server needs 1 or later: upgrade the caller",
		"one":                         "as in 1-2",
	} {
		err := checkProtocols(metadata.NewIncomingContext(t.Context(), metadata.Pairs(protocolKey, stated)))
		if (err == nil) != (refusal == "") || err != nil && !strings.Contains(err.Error(), refusal) {
			t.Errorf("%s: got %v, want %q", stated, err, refusal)
		}
	}
	if err := checkProtocols(t.Context()); err != nil && version.Protocols().Oldest == 1 {
		t.Errorf("a caller that states nothing: %v", err)
	}
}
