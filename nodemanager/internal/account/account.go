// Package account chooses the Unix account that a user's containers run as, and
// opens files to it.
package account

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/heddle/heddle/internal/base/lazy"
)

const (
	// remember saves a query to the name service for each container.
	remember  = time.Minute
	nobodyUID = 65534
)

// An Account is whom a program runs as. Nil stands for the NodeManager's own
// account, for which the methods need change nothing.
type Account struct {
	UID, GID uint32
	Groups   []uint32
	// Home is empty for an account that was given by its ids.
	Home string
}

// A RefusedError says why a user has no account to run as.
type RefusedError struct{ error }

var (
	errUnknown = errors.New("there is no such account")
	numericIDs = lazy.Regexp(`^(\d{1,10}):(\d{1,10})$`)
	unixName   = lazy.Regexp(`^[^\s:\x00-][^:\n\x00]*$`)
)

// CheckName refuses what is neither an account's name nor UID:GID.
func CheckName(text string) error {
	if _, err := strconv.Atoi(text); err == nil || byIDs(text) == nil && !unixName().MatchString(text) {
		return fmt.Errorf("%q is neither an account's name nor UID:GID", text)
	}
	return nil
}

func byIDs(text string) *Account {
	ids := numericIDs().FindStringSubmatch(text)
	if ids == nil {
		return nil
	}
	uid, uidErr := parseID(ids[1])
	gid, gidErr := parseID(ids[2])
	if uidErr != nil || gidErr != nil {
		return nil
	}
	return &Account{UID: uid, GID: gid}
}

// parseID refuses the greatest id, which system calls take to mean no change.
func parseID(text string) (uint32, error) {
	id, err := strconv.ParseUint(text, 10, 32)
	if err != nil || id == 1<<32-1 {
		return 0, fmt.Errorf("%q is not an id", text)
	}
	return uint32(id), nil
}

// Rules map users to accounts, as the node's configuration describes them.
type Rules struct {
	Accounts map[string]string
	Shared   string
	MinUID   uint32
}

type lookupFunc func(name string) (*Account, error)

func (r Rules) choose(user string, lookUp lookupFunc) (*Account, error) {
	if name, listed := r.Accounts[user]; listed {
		return configured("users.accounts", name, lookUp)
	}
	own, err := lookUp(user)
	var lack string
	switch {
	case errors.Is(err, errUnknown):
		lack = "has no Unix account"
	case err != nil:
		return nil, err
	case own.UID < max(r.MinUID, 1) || own.UID == nobodyUID:
		lack = fmt.Sprintf("has a system account (uid %d)", own.UID)
	default:
		return own, nil
	}
	if r.Shared == "" {
		return nil, RefusedError{fmt.Errorf("user %s %s here: name an account in the node's users.accounts or users.shared", user, lack)}
	}
	return configured("users.shared", r.Shared, lookUp)
}

func configured(key, name string, lookUp lookupFunc) (*Account, error) {
	if given := byIDs(name); given != nil {
		return given, nil
	}
	found, err := lookUp(name)
	if errors.Is(err, errUnknown) {
		return nil, RefusedError{fmt.Errorf("the node's %s names %s, but %w", key, name, err)}
	}
	return found, err
}

// A Directory applies rules to the machine's accounts. It is safe for concurrent
// use. A nil one runs every user as the NodeManager.
type Directory struct {
	Rules Rules

	asking singleflight.Group
	known  sync.Map
}

// For returns the account of a user's containers.
func (d *Directory) For(ctx context.Context, user string) (*Account, error) {
	if d == nil {
		return nil, nil
	}
	if known, ok := d.known.Load(user); ok {
		return known.(*Account), nil
	}
	select {
	case answer := <-d.asking.DoChan(user, func() (any, error) { return d.find(user) }):
		return answer.Val.(*Account), answer.Err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (d *Directory) find(user string) (*Account, error) {
	found, err := d.Rules.choose(user, lookUp)
	if err == nil {
		d.known.Store(user, found)
		time.AfterFunc(remember, func() { d.known.Delete(user) })
	}
	return found, err
}

const lookupTimeout = 30 * time.Second

// lookUp asks the system's own programs, because without cgo Go reads only
// /etc/passwd, and would miss the accounts of LDAP and SSSD.
func lookUp(name string) (*Account, error) {
	const notFound = 2
	entry, err := ask("getent", "passwd", "--", name)
	if failed, ok := errors.AsType[*exec.ExitError](err); ok && failed.ExitCode() == notFound {
		return nil, errUnknown
	}
	if err != nil {
		return nil, err
	}
	// getent also finds an account by its number, and some services by an alias.
	fields := strings.Split(entry, ":")
	if len(fields) < 7 || fields[0] != name {
		return nil, errUnknown
	}
	groups, err := ask("id", "-G", "--", name)
	if err != nil {
		return nil, err
	}
	var ids []uint32
	for _, text := range append([]string{fields[2], fields[3]}, strings.Fields(groups)...) {
		id, err := parseID(text)
		if err != nil {
			return nil, fmt.Errorf("look up the account %s: %w", name, err)
		}
		ids = append(ids, id)
	}
	return &Account{UID: ids[0], GID: ids[1], Groups: ids[2:], Home: fields[5]}, nil
}

func ask(program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
	defer cancel()
	output, err := exec.CommandContext(ctx, program, args...).Output()
	if err != nil {
		return "", fmt.Errorf("look up the account %s with %s: %w", args[len(args)-1], program, err)
	}
	return strings.TrimSpace(string(output)), nil
}
