package identity

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"slices"
	"time"
)

const (
	frontTokenPurpose  = "tokens of the front "
	frontSecretPurpose = "secrets of the front "
)

// frontClaims name their key, because a login must settle on one password before the client has proved anything.
type frontClaims struct {
	Bearer
	Key int
}

// SignForFront makes a token that opens one front of every ResourceManager, and nothing else.
// The identifier is no secret. The holder proves that it knows the password, and never sends that.
func (a *Authority) SignForFront(front string, b Bearer) (identifier, password []byte) {
	key := a.keys.Load().signer()
	identifier, err := json.Marshal(frontClaims{b, key.number})
	if err != nil {
		panic(err) // As in SignBearer.
	}
	return identifier, key.mac(frontTokenPurpose+front, identifier)
}

// FrontToken returns what an identifier claims, which is true only of one who knows the password. It may have expired.
func (a *Authority) FrontToken(front string, identifier []byte) (_ Bearer, password []byte, _ error) {
	var claims frontClaims
	if json.Unmarshal(identifier, &claims) != nil {
		return Bearer{}, nil, errors.New("the token is not one of this cluster's")
	}
	keys := a.keys.Load().keys
	at := slices.IndexFunc(keys, func(k signingKey) bool { return k.number == claims.Key })
	if at < 0 {
		return Bearer{}, nil, errors.New("the token is another cluster's, or its signing key has been retired")
	}
	return claims.Bearer, keys[at].mac(frontTokenPurpose+front, identifier), nil
}

// FrontSecret derives a secret for an application, which every ResourceManager can derive again. It comes from the
// newest key that there was at the submission, since that key cannot be retired before the application has ended.
func (a *Authority) FrontSecret(front, application string, submitted time.Time) []byte {
	keys := slices.SortedFunc(slices.Values(a.keys.Load().keys), func(a, b signingKey) int { return a.number - b.number })
	key := keys[len(keys)-1]
	if key.certificate.NotBefore.Add(clockAllowance).After(submitted) {
		key = keys[0]
	}
	return key.mac(frontSecretPurpose+front, []byte(application))
}

func (k signingKey) mac(purpose string, data []byte) []byte {
	mac := hmac.New(sha256.New, k.derive(purpose))
	mac.Write(data)
	return mac.Sum(nil)
}
