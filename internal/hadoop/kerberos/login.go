// Package kerberos gets tickets for Hadoop's servers, from a ticket cache or a keytab.
//
// Its errors say what a user can do about them.
package kerberos

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"
)

// expiryMargin is how long a ticket must still last to be used again.
const expiryMargin = time.Minute

// A Login is a principal with the means to prove it. Whenever it needs a new ticket it
// reads its file again, so it outlasts its tickets, and follows kinit and changes of key.
// It is safe for concurrent use.
type Login struct {
	Principal Principal
	// One of these files is set.
	Keytab, Cache string

	profile profile
	mu      sync.Mutex
	tickets map[Principal]Ticket
}

// A Ticket lets Client open sessions with one server.
type Ticket struct {
	Client  Principal
	Sealed  messages.Ticket
	Key     types.EncryptionKey
	Expires time.Time
}

// FindLogin returns the login that an environment names, by Hadoop's variables or MIT's.
// A keytab comes before the ticket cache. It contacts nobody.
func FindLogin(getenv func(string) string) (_ *Login, err error) {
	l := &Login{tickets: map[Principal]Ticket{}}
	if l.profile, err = loadProfile(getenv); err != nil {
		return nil, err
	}
	wanted := ParsePrincipal(getenv("KRB5PRINCIPAL"))
	if name := cmp.Or(getenv("KRB5KEYTAB"), getenv("KRB5_CLIENT_KTNAME")); name != "" {
		l.Keytab = strings.TrimPrefix(name, "FILE:")
		l.Principal, err = keytabPrincipal(l.Keytab, wanted)
		return l, err
	}
	if l.Cache, err = cacheFile(getenv, l.profile); err != nil {
		return nil, err
	}
	granting, err := readCache(l.Cache)
	l.Principal = granting.Client
	if err == nil && !wanted.describes(l.Principal) {
		err = fmt.Errorf("wrong principal: KRB5PRINCIPAL is %s, but the ticket in %s is for %s", wanted, l.Cache, l.Principal)
	}
	return l, err
}

// describes reports whether other has the parts that p has.
func (p Principal) describes(other Principal) bool {
	return cmp.Or(p.Name, other.Name) == other.Name && cmp.Or(p.Realm, other.Realm) == other.Realm
}

// Ticket returns a ticket for a server, whose realm may be left to krb5.conf.
func (l *Login) Ticket(server Principal) (_ Ticket, err error) {
	_, host, _ := strings.Cut(server.Name, "/")
	server.Realm = cmp.Or(server.Realm, l.profile.realmOf(host), l.Principal.Realm)
	l.mu.Lock()
	defer l.mu.Unlock()
	if ticket := l.tickets[server]; time.Until(ticket.Expires) > expiryMargin {
		return ticket, nil
	}
	defer func() {
		if recover() != nil { // The library does not check the length of what it decrypts.
			err = fmt.Errorf("get a Kerberos ticket for %s as %s: the KDC's answer is malformed", server, l.Principal)
		}
	}()
	ticket, err := l.grantingTicket()
	if err != nil {
		return Ticket{}, err
	}
	if server.Realm != l.Principal.Realm {
		if ticket, err = l.exchange(ticket, Principal{"krbtgt/" + server.Realm, l.Principal.Realm}); err != nil {
			return Ticket{}, err
		}
	}
	if ticket, err = l.exchange(ticket, server); err != nil {
		return Ticket{}, err
	}
	if !slices.Contains(sessionKeyTypes, ticket.Key.KeyType) {
		return Ticket{}, fmt.Errorf("the Kerberos ticket for %s has a key of type %d: give that principal AES keys", server, ticket.Key.KeyType)
	}
	l.tickets[server] = ticket
	return ticket, nil
}

// Lapsed reports whether the login can get no ticket until somebody runs kinit. It contacts nobody.
func (l *Login) Lapsed() bool {
	if l.Keytab != "" {
		return false
	}
	_, err := l.grantingTicket()
	return err != nil
}

// Forget drops the tickets that are kept for reuse, as after a server has refused one.
func (l *Login) Forget() {
	l.mu.Lock()
	defer l.mu.Unlock()
	clear(l.tickets)
}

func (l *Login) grantingTicket() (Ticket, error) {
	if l.Keytab != "" {
		return l.logInWithKeytab()
	}
	ticket, err := readCache(l.Cache)
	switch {
	case err != nil:
		return Ticket{}, err
	case ticket.Client != l.Principal:
		return Ticket{}, fmt.Errorf("wrong principal: the ticket in %s was for %s, and is now for %s", l.Cache, l.Principal, ticket.Client)
	case time.Now().After(ticket.Expires):
		return Ticket{}, fmt.Errorf("the Kerberos ticket of %s expired at %s: run kinit", l.Principal, ticket.Expires.Format(time.RFC3339))
	}
	return ticket, nil
}

// exchange shows a ticket-granting ticket to the KDC of the server's realm.
func (l *Login) exchange(granting Ticket, server Principal) (Ticket, error) {
	// The password is not used: the client only carries the name and the KDCs' addresses.
	kdc := client.NewWithPassword(l.Principal.Name, l.Principal.Realm, "", l.profile.forLibrary())
	defer kdc.Destroy()
	_, reply, err := kdc.TGSREQGenerateAndExchange(server.wire(), server.Realm, granting.Sealed, granting.Key, false)
	if err != nil {
		return Ticket{}, l.explain(err, server)
	}
	return Ticket{l.Principal, reply.Ticket, reply.DecryptedEncPart.Key, reply.DecryptedEncPart.EndTime}, nil
}

// explain rewords the failure to get a ticket for server. The library keeps only the text of a KDC's error.
func (l *Login) explain(err error, server Principal) error {
	says := func(texts ...string) bool {
		return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(err.Error(), text) })
	}
	switch {
	case says("KRB_AP_ERR_SKEW", "KRB_AP_ERR_TKT_NYV", "KDC_ERR_NEVER_VALID", "clock skew"):
		return fmt.Errorf("this host's clock is too far from that of the KDC of %s: set both right", server.Realm)
	case says("KRB_AP_ERR_TKT_EXPIRED"):
		return fmt.Errorf("the Kerberos ticket of %s has expired by the KDC's clock: run kinit", l.Principal)
	case says("KDC_ERR_S_PRINCIPAL_UNKNOWN"):
		return fmt.Errorf("wrong principal: the KDC does not know the server %s", server)
	case says("KDC_ERR_C_PRINCIPAL_UNKNOWN"):
		return fmt.Errorf("wrong principal: the KDC does not know %s", l.Principal)
	case says("KDC_ERR_CLIENT_REVOKED", "KDC_ERR_NAME_EXP", "KDC_ERR_KEY_EXPIRED"):
		return fmt.Errorf("the KDC has locked %s, or that principal or its password has expired", l.Principal)
	case l.Keytab != "" && says("KDC_ERR_PREAUTH_FAILED", "keytab incorrect", "matching key not found"):
		return fmt.Errorf("the key of %s in %s is not the one that the KDC has: get a new keytab", l.Principal, l.Keytab)
	case says("Networking_Error", "Configuration_Error"):
		return fmt.Errorf("cannot reach a KDC of %s (see krb5.conf): %w", server.Realm, err)
	default:
		return fmt.Errorf("get a Kerberos ticket for %s as %s: %w", server, l.Principal, err)
	}
}
