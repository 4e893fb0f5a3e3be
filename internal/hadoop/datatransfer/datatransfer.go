// Package datatransfer logs in to DataNodes and protects the blocks on their way, for a
// library that speaks the plain protocol. The library's own login knows no 3DES, cannot
// choose among levels, and keeps the NameNode's key after it has expired.
package datatransfer

import (
	"bufio"
	"crypto/aes"
	"crypto/cipher"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"

	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/internal/hadoop/hadooppb"
	"github.com/heddle/heddle/internal/hadoop/ipc/sasl"
	"github.com/heddle/heddle/internal/hadoop/ipc/token"
)

const (
	saslMagic = "\xde\xad\xbe\xef"
	// operationPrefix is the protocol's version and the operation's code.
	operationPrefix = 3
	aesSuite        = 2
	// A DataNode on a privileged port has proved by that who it is, and expects no login.
	firstUnprivilegedPort = 1024

	maxLoginMessage = 64 << 10
	// maxPiece is Hadoop's limit on a packet of a block, with room for the wrapping.
	maxPiece = 16<<20 + 1<<10
)

// Security says how to log in.
type Security struct {
	// Key is set if the NameNode has all transfers encrypted. It comes before Protections.
	Key *hadooppb.TransferKey
	// Protections are the levels of dfs.data.transfer.protection.
	Protections []sasl.Protection
}

// Secure returns a connection that logs in when it is first written to. That write must hold a
// whole operation on a block, since the password is the block's token.
func (s Security) Secure(conn net.Conn) net.Conn {
	address, _ := conn.RemoteAddr().(*net.TCPAddr)
	if s.Key == nil && (len(s.Protections) == 0 || address != nil && address.Port < firstUnprivilegedPort) {
		return conn
	}
	return &secureConn{Conn: conn, security: s}
}

type secureConn struct {
	net.Conn
	security Security
	stream   io.ReadWriter
}

func (c *secureConn) Read(data []byte) (int, error) {
	if c.stream == nil {
		return 0, errors.New("not logged in to the DataNode")
	}
	return c.stream.Read(data)
}

func (c *secureConn) Write(data []byte) (_ int, err error) {
	if c.stream == nil {
		if c.stream, err = c.security.logIn(c.Conn, data); err != nil {
			_ = c.Close() // The library forgets a connection whose first write fails.
			return 0, fmt.Errorf("log in to the DataNode at %s (see dfs.data.transfer.protection): %w", c.RemoteAddr(), err)
		}
	}
	return c.stream.Write(data)
}

type duplex struct {
	io.Reader
	io.Writer
}

func (s Security) logIn(conn io.ReadWriter, operation []byte) (io.ReadWriter, error) {
	digest := &sasl.Digest{URI: "hdfs/0", Accepted: s.Protections}
	if key := s.Key; key != nil {
		encode := base64.StdEncoding.EncodeToString
		digest.User = fmt.Sprintf("%d %s %s", int32(key.GetId()), key.GetBlockPool(), encode(key.GetNonce()))
		digest.Password, digest.Accepted = encode(key.GetSecret()), []sasl.Protection{sasl.Privacy}
	} else {
		access, err := blockToken(operation)
		if err != nil {
			return nil, err
		}
		if len(access.Identifier) == 0 {
			return conn, nil // The client has accepted a NameNode without security.
		}
		digest.User, digest.Password = access.Login()
	}
	in := bufio.NewReader(conn)
	challenge, err := ask(in, conn, saslMagic, &hadooppb.TransferSasl{Payload: []byte{}})
	if err != nil {
		return nil, err
	}
	response, err := digest.Step(challenge.GetPayload())
	if err != nil {
		return nil, err
	}
	// The DataNode takes up the offer of AES if the level is privacy, and it is set up for that.
	offer := []*hadooppb.TransferCipher{{Suite: new(uint32(aesSuite))}}
	proof, err := ask(in, conn, "", &hadooppb.TransferSasl{Payload: response, Ciphers: offer})
	if err != nil {
		return nil, err
	}
	if _, err := digest.Step(proof.GetPayload()); err != nil {
		return nil, err
	}
	layer, err := digest.Finish()
	switch {
	case err != nil:
		return nil, err
	case layer == nil:
		return duplex{in, conn}, nil
	case len(proof.GetCiphers()) > 0:
		return withAES(duplex{in, conn}, layer, proof.GetCiphers()[0])
	default:
		return withLayer(duplex{in, conn}, layer), nil
	}
}

func blockToken(operation []byte) (token.Token, error) {
	var decoded hadooppb.BlockOperation
	data, n := protowire.ConsumeBytes(operation[min(len(operation), operationPrefix):])
	if n < 0 || proto.Unmarshal(data, &decoded) != nil {
		return token.Token{}, errors.New("the connection does not start with an operation on a block")
	}
	return token.FromProto(decoded.GetHeader().GetAccess().GetToken()), nil
}

func ask(in *bufio.Reader, out io.Writer, prefix string, message *hadooppb.TransferSasl) (*hadooppb.TransferSasl, error) {
	message.Status = new(uint32(0))
	data, _ := proto.Marshal(message) // It has nothing that can fail.
	if _, err := out.Write(protowire.AppendBytes([]byte(prefix), data)); err != nil {
		return nil, err
	}
	answer := new(hadooppb.TransferSasl)
	if err := (protodelim.UnmarshalOptions{MaxSize: maxLoginMessage}).UnmarshalFrom(in, answer); err != nil {
		return nil, err
	}
	if answer.GetStatus() != 0 {
		return nil, fmt.Errorf("it refused: %.300s", answer.GetMessage())
	}
	return answer, nil
}

// withLayer puts its length before each wrapped piece.
func withLayer(conn io.ReadWriter, layer sasl.Layer) io.ReadWriter {
	return &sasl.Stream{
		Layer: layer,
		Send: func(wrapped []byte) error {
			_, err := conn.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(wrapped))), wrapped...))
			return err
		},
		Receive: func() ([]byte, error) {
			var length uint32
			if err := binary.Read(conn, binary.BigEndian, &length); err != nil {
				return nil, err
			}
			if length > maxPiece {
				return nil, fmt.Errorf("the DataNode sent a piece of %d bytes", length)
			}
			wrapped := make([]byte, length)
			_, err := io.ReadFull(conn, wrapped)
			return wrapped, err
		},
	}
}

// withAES uses the layer only to unwrap the two keys, in the order in which the DataNode wrapped them.
func withAES(conn io.ReadWriter, layer sasl.Layer, chosen *hadooppb.TransferCipher) (io.ReadWriter, error) {
	newStream := func(wrappedKey, iv []byte) (cipher.Stream, error) {
		key, err := layer.Unwrap(wrappedKey)
		if err != nil {
			return nil, err
		}
		block, err := aes.NewCipher(key)
		if err != nil || len(iv) != aes.BlockSize || chosen.GetSuite() != aesSuite {
			return nil, errors.New("it chose a cipher that is not AES")
		}
		return cipher.NewCTR(block, iv), nil
	}
	sending, err := newStream(chosen.GetInKey(), chosen.GetInIv())
	if err != nil {
		return nil, err
	}
	receiving, err := newStream(chosen.GetOutKey(), chosen.GetOutIv())
	if err != nil {
		return nil, err
	}
	return duplex{cipher.StreamReader{S: receiving, R: conn}, cipher.StreamWriter{S: sending, W: conn}}, nil
}
