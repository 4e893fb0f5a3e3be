package nodetoken

import (
	"bytes"
	"testing"
	"time"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/hadoop/yarn"
)

var (
	oldKey, newKey = identity.TokenKey("old"), identity.TokenKey("new")
	container      = &heddlev1.Container{
		Id: 7, ApplicationId: "application_1_0001", Attempt: 1, User: "ada", Resources: &heddlev1.Resources{MemoryBytes: 1 << 30, Gpus: 1},
		Node: &heddlev1.NodeRef{Name: "node-1", Incarnation: 3, Fronts: map[string]string{yarn.Front: "host:7712"}},
	}
)

func signedBy(keys ...identity.TokenKey) func(*heddlev1.Container) [][]byte {
	return func(c *heddlev1.Container) (tokens [][]byte) {
		for _, key := range keys {
			tokens = append(tokens, key.Sign(c))
		}
		return tokens
	}
}

func TestATokenIsGoodUntilItsKeyIsRetired(t *testing.T) {
	expires := time.Unix(2_000_000_000, 0)
	made := ForNode(&heddlev1.Grant{Container: container, Token: oldKey.Sign(container)}, 2, expires)
	read, err := Read(made.Identifier, signedBy(newKey, oldKey))
	if err != nil || !bytes.Equal(read.Password(yarn.NodeTokenKind), made.Password) || read.Attempt != 2 || !read.Expires.Equal(expires) {
		t.Errorf("got %+v, %v", read.Claims, err)
	}
	if _, err := Read(made.Identifier, signedBy(newKey)); err == nil {
		t.Error("it outlived its key")
	}
}

func FuzzRead(f *testing.F) {
	made := ForNode(&heddlev1.Grant{Container: container, Token: oldKey.Sign(container)}, 1, time.Unix(2_000_000_000, 0))
	for i := range made.Identifier {
		changed := bytes.Clone(made.Identifier)
		changed[i] ^= 1
		f.Add(changed)
		f.Add(made.Identifier[:i])
	}
	f.Fuzz(func(t *testing.T, identifier []byte) {
		read, err := Read(identifier, signedBy(oldKey))
		if err == nil && !bytes.Equal(identifier, made.Identifier) && bytes.Equal(read.Password(yarn.NodeTokenKind), made.Password) {
			t.Errorf("%x has the password of %x", identifier, made.Identifier)
		}
	})
}
