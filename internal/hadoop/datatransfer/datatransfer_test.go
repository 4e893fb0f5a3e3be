package datatransfer

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/internal/hadoop/hadooppb"
	"github.com/heddle/heddle/internal/hadoop/ipc/sasl"
)

func delimited(to []byte, message proto.Message) []byte {
	data, _ := proto.Marshal(message)
	return protowire.AppendBytes(to, data)
}

func scripted(said []byte) io.ReadWriter { return duplex{bytes.NewReader(said), io.Discard} }

// bare is a layer that lets through whatever the framing does.
type bare struct{}

func (bare) Wrap(message []byte) ([]byte, error)   { return message, nil }
func (bare) Unwrap(wrapped []byte) ([]byte, error) { return wrapped, nil }

var (
	private = Security{Protections: []sasl.Protection{sasl.Privacy}}
	read    = delimited([]byte{0, 28, 81}, &hadooppb.BlockOperation{Header: &hadooppb.OperationHeader{
		Access: &hadooppb.BlockAccess{Token: &hadooppb.Token{Identifier: []byte("block")}},
	}})
)

func FuzzDataNode(f *testing.F) {
	challenge := delimited(nil, &hadooppb.TransferSasl{Payload: []byte("nonce=n,qop=auth-conf,cipher=rc4")})
	f.Add(delimited(challenge, &hadooppb.TransferSasl{Payload: []byte("rspauth=0")}))
	f.Add(delimited(challenge, new(hadooppb.TransferSasl)))
	f.Add([]byte("\x00\x00\x00\x01x\x00\x00\x00\x00\x7f\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, said []byte) {
		if _, err := private.logIn(scripted(said), read); err == nil {
			t.Error("logged in to a DataNode that does not know the password")
		}
		if got, _ := io.ReadAll(withLayer(scripted(said), bare{})); len(got) > len(said) {
			t.Errorf("%d bytes gave %d", len(said), len(got))
		}
		_, _ = blockToken(said)
		var chosen hadooppb.TransferCipher
		if proto.Unmarshal(said, &chosen) == nil {
			_, _ = withAES(scripted(nil), bare{}, &chosen)
		}
	})
}

func TestRefusesWhatIsTooLong(t *testing.T) {
	_, err := private.logIn(scripted(protowire.AppendVarint(nil, maxLoginMessage+1)), read)
	if err == nil || !strings.Contains(err.Error(), "exceeded") {
		t.Errorf("a long message: got %v", err)
	}
	_, err = withLayer(scripted([]byte("\x7f\xff\xff\xff")), bare{}).Read(make([]byte, 1))
	if err == nil || !strings.Contains(err.Error(), "a piece of") {
		t.Errorf("a long piece: got %v", err)
	}
}
