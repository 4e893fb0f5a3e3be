package yarn

import (
	"crypto/hmac"
	"crypto/sha1"

	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/internal/hadoop/ipc/token"
	"github.com/heddle/heddle/internal/hadoop/yarnpb"
)

// ClientKeyVariable is sealed with the master's environment. Its text is the key that a framework's master
// gets when it registers, and with which it checks the tokens of clients that are set up for Kerberos.
const ClientKeyVariable = "HEDDLE_YARN_CLIENT_KEY"

// MasterClientToken returns the token with which a user's client calls the framework's master of one attempt.
func MasterClientToken(key string, attempt *yarnpb.ApplicationAttemptId, user string) token.Token {
	identifier, _ := proto.Marshal(&yarnpb.ClientToAMTokenIdentifier{AppAttemptId: attempt, ClientName: &user}) // It cannot fail.
	mac := hmac.New(sha1.New, []byte(key))
	mac.Write(identifier)
	return token.Token{Identifier: identifier, Password: mac.Sum(nil), Kind: "YARN_CLIENT_TOKEN"}
}
