package kerberos

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/messages"
)

func readKeytab(name string) (*keytab.Keytab, error) {
	data, err := os.ReadFile(name)
	if err != nil {
		return nil, errors.New("read the keytab: " + err.Error()) // not wrapped, or it would pass for a missing file in HDFS
	}
	keys := keytab.New()
	// The library's error would show the file's bytes.
	if keys.Unmarshal(data) != nil || len(keys.Entries) == 0 {
		return nil, fmt.Errorf("%s is not a keytab, or has no keys", name)
	}
	return keys, nil
}

// keytabPrincipal returns the first principal in a keytab that wanted describes.
func keytabPrincipal(name string, wanted Principal) (Principal, error) {
	keys, err := readKeytab(name)
	if err != nil {
		return Principal{}, err
	}
	var others []string
	for _, entry := range keys.Entries {
		principal := Principal{strings.Join(entry.Principal.Components, "/"), entry.Principal.Realm}
		if wanted.describes(principal) {
			return principal, nil
		}
		others = append(others, principal.String())
	}
	slices.Sort(others)
	return Principal{}, fmt.Errorf("wrong principal: KRB5PRINCIPAL is %s, but %s has keys only for %s",
		wanted, name, strings.Join(slices.Compact(others), ", "))
}

func (l *Login) logInWithKeytab() (Ticket, error) {
	keys, err := readKeytab(l.Keytab)
	if err != nil {
		return Ticket{}, err
	}
	me, settings := l.Principal, l.profile.forLibrary()
	// The KDC answers under the first of these that the principal has a key of, so the keytab's come first.
	var held, others []int32
	for _, kind := range append(slices.Clone(sessionKeyTypes), etypeID.RC4_HMAC) {
		if _, _, err := keys.GetEncryptionKey(me.wire(), me.Realm, 0, kind); err == nil {
			held = append(held, kind)
		} else {
			others = append(others, kind)
		}
	}
	if len(held) == 0 {
		return Ticket{}, fmt.Errorf("%s has no AES key of %s: get a new keytab", l.Keytab, me)
	}
	settings.LibDefaults.DefaultTktEnctypeIDs = slices.Concat(held, others)
	// Active Directory does not answer the library's offer of FAST as it expects.
	kdc := client.NewWithKeytab(me.Name, me.Realm, keys, settings, client.DisablePAFXFAST(true))
	request, err := messages.NewASReqForTGT(me.Realm, settings, me.wire())
	if err != nil {
		return Ticket{}, err
	}
	reply, err := kdc.ASExchange(me.Realm, request, 0)
	if err != nil {
		return Ticket{}, l.explain(err, Principal{"krbtgt/" + me.Realm, me.Realm})
	}
	return Ticket{me, reply.Ticket, reply.DecryptedEncPart.Key, reply.DecryptedEncPart.EndTime}, nil
}
