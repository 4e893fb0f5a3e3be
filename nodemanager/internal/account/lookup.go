package account

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"
)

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
