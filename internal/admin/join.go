package admin

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/renameio/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/configfile"
	"github.com/heddle/heddle/internal/client/cli"
	"github.com/heddle/heddle/internal/cluster/failover"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/nodemanager"
)

const (
	joinTokenPrefix = "heddle-join1."
	maxJoinToken    = 64 << 10
	joinTimeout     = 15 * time.Second
)

// readJoinToken takes a token that mail or an editor may have wrapped or re-encoded.
func readJoinToken(r io.Reader) (addresses []string, _ *identity.Credentials, _ error) {
	text, err := io.ReadAll(transform.NewReader(io.LimitReader(r, maxJoinToken), unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return nil, nil, fmt.Errorf("read the token: %w", err)
	}
	encoded, ok := strings.CutPrefix(strings.Join(strings.Fields(string(text)), ""), joinTokenPrefix)
	if !ok {
		return nil, nil, cli.Usagef("standard input must hold the token that heddle node invite printed, which starts with %s", joinTokenPrefix)
	}
	invitation := new(heddlev1.Invitation)
	data, err := base64.RawURLEncoding.DecodeString(encoded)
	if err == nil {
		err = proto.Unmarshal(data, invitation)
	}
	invitee, parseErr := identity.Parse(invitation.GetCredentials())
	if err != nil || parseErr != nil {
		return nil, nil, errors.New("the token is damaged or cut short")
	}
	if expires := invitee.Holder().Expires; time.Now().After(expires) {
		return nil, nil, fmt.Errorf("the token expired at %s: ask for another with heddle node invite", expires.UTC().Format(time.RFC3339))
	}
	return invitation.GetResourceManagers(), invitee, nil
}

// JoinToken is the text that carries an invitation to its host.
func JoinToken(invitation *heddlev1.Invitation) (string, error) {
	data, err := proto.Marshal(invitation)
	return joinTokenPrefix + base64.RawURLEncoding.EncodeToString(data), err
}

// JoinOptions describe the node on this host. Dir gets its credentials and configuration.
type JoinOptions struct {
	Dir, DataDir string
	Port         int
	Reserve      nodemanager.ReserveConfig
}

// Join exchanges a token for the node's files, and returns the node's name and the path of its configuration.
func Join(ctx context.Context, token io.Reader, o JoinOptions) (name, configPath string, _ error) {
	e, err := newEnrolment(nil, "", o.DataDir)
	if err != nil {
		return "", "", err
	}
	addresses, invitee, err := readJoinToken(token)
	if err != nil {
		return "", "", err
	}
	at, err := ParseEndpoint(fmt.Sprintf("%s:%d", invitee.Name, o.Port), NodePort)
	if err != nil {
		return "", "", err
	}
	credentialsPath, configPath := filepath.Join(o.Dir, nodeCredentialsFile), filepath.Join(o.Dir, nodeConfigFile)
	for _, path := range []string{credentialsPath, configPath} {
		if _, err := os.Lstat(path); err == nil {
			return "", "", fmt.Errorf("%s is in the way, and a node's files are never overwritten", path)
		}
	}
	leader, err := failover.Dial(addresses, invitee)
	if err != nil {
		return "", "", err
	}
	defer leader.Close()
	ctx, cancel := context.WithTimeout(ctx, joinTimeout)
	defer cancel()
	joined, err := heddlev1.NewJoinServiceClient(leader).Join(ctx, &heddlev1.JoinRequest{})
	if err != nil {
		return "", "", errors.New(status.Convert(err).Message())
	}
	e.store = joined.GetStore()
	if err := os.MkdirAll(o.Dir, 0o755); err != nil {
		return "", "", err
	}
	if err := renameio.WriteFile(credentialsPath, joined.GetCredentials(), 0o600); err != nil {
		return "", "", err
	}
	if err := configfile.Save(configPath, e.nodeConfig(at, joined.GetResourceManagers(), o.Reserve)); err != nil {
		return "", "", errors.Join(err, os.Remove(credentialsPath))
	}
	return at.host, configPath, nil
}
