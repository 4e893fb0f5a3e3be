package hdfs

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/heddle/heddle/internal/hadoop/conf"
	"github.com/heddle/heddle/internal/hadoop/datatransfer"
	"github.com/heddle/heddle/internal/hadoop/hadooppb"
	"github.com/heddle/heddle/internal/hadoop/ipc"
	"github.com/heddle/heddle/internal/hadoop/ipc/sasl"
	"github.com/heddle/heddle/internal/hadoop/ipc/token"
	"github.com/heddle/heddle/internal/hadoop/kerberos"
	"github.com/heddle/heddle/internal/storage/internal/remote"
)

// Security has the settings of a name service that uses Kerberos. None of them is a secret.
type Security struct {
	Principal           string            `json:"principal,omitempty"`
	PrincipalPattern    string            `json:"principalPattern,omitempty"`
	RPCProtections      []sasl.Protection `json:"rpcProtections"`
	TransferProtections []sasl.Protection `json:"transferProtections,omitempty"`
	AllowSimple         bool              `json:"allowSimple,omitempty"`
}

// UsesKerberos reports whether Hadoop's site files ask for Kerberos.
func UsesKerberos(c *conf.Config) bool {
	return strings.EqualFold(c.Get("hadoop.security.authentication"), "kerberos")
}

func loadSecurity(c *conf.Config) (s *Security, err error) {
	if !UsesKerberos(c) {
		return s, nil
	}
	s = &Security{
		Principal: c.Get("dfs.namenode.kerberos.principal"), PrincipalPattern: c.Get("dfs.namenode.kerberos.principal.pattern"),
		AllowSimple: strings.EqualFold(c.Get("ipc.client.fallback-to-simple-auth-allowed"), "true"),
	}
	if s.RPCProtections, err = sasl.ParseProtections(c.List("hadoop.rpc.protection")); err != nil {
		return nil, fmt.Errorf("hadoop.rpc.protection: %w", err)
	}
	if len(s.RPCProtections) == 0 {
		s.RPCProtections = []sasl.Protection{sasl.Authentication}
	}
	if s.TransferProtections, err = sasl.ParseProtections(c.List("dfs.data.transfer.protection")); err != nil {
		return nil, fmt.Errorf("dfs.data.transfer.protection: %w", err)
	}
	return s, nil
}

// User returns the name under which Hadoop's commands would act in this environment.
func User(c *conf.Config, getenv func(string) string) (string, error) {
	if !UsesKerberos(c) || conf.ActFor(getenv) != "" {
		return conf.User(getenv), nil
	}
	tokens, err := token.Load(getenv)
	if err != nil {
		return "", err
	}
	rules := c.Get("hadoop.security.auth_to_local")
	if i := slices.IndexFunc(tokens, func(t token.Token) bool { return t.Kind == tokenKind }); i >= 0 {
		delegation, err := tokens[i].Delegation()
		if err != nil {
			return "", err
		}
		return kerberos.ParsePrincipal(delegation.Owner).User(rules, getenv)
	}
	login, err := kerberos.FindLogin(getenv)
	if err != nil {
		return "", err
	}
	return login.Principal.User(rules, getenv)
}

// credentials prefers a token to a login, as Hadoop does.
func (s Settings) credentials(getenv func(string) string) (ipc.Credentials, error) {
	if s.Security == nil {
		return ipc.Credentials{User: s.User}, nil
	}
	c := ipc.Credentials{
		User: s.User, AsProxy: conf.ActFor(getenv) != "", Protections: s.Security.RPCProtections, AllowSimple: s.Security.AllowSimple,
		ServerPrincipal: s.Security.Principal, ServerPattern: s.Security.PrincipalPattern,
	}
	tokens, err := token.Load(getenv)
	if err != nil {
		return c, err
	}
	c.Token = s.findToken(tokens)
	if c.Token == nil {
		c.Login, err = kerberos.FindLogin(getenv)
	}
	if err != nil && len(tokens) > 0 {
		err = fmt.Errorf("there is no delegation token for hdfs://%s (a job lists it in mapreduce.job.hdfs-servers), and %w", s.Name, err)
	}
	return c, err
}

// Login returns the Kerberos login that the store uses, or nil if it uses a token or no security.
func (h *Store) Login() *kerberos.Login { return h.credentials.Login }

func (h *Store) dialDataNode(ctx context.Context, network, address string) (net.Conn, error) {
	var security datatransfer.Security
	if h.settings.Security != nil {
		security.Protections = h.settings.Security.TransferProtections
	}
	if h.encryptsTransfers.Load() {
		// A key that was kept would fail once it had expired, or the NameNode had restarted.
		var response hadooppb.TransferKeyResponse
		if err := h.direct.Call(ctx, "getDataEncryptionKey", new(emptypb.Empty), &response); err != nil {
			return nil, err
		}
		security.Key = response.GetKey()
	}
	conn, err := remote.Dial(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return security.Secure(conn), nil
}

// CheckLogin makes a call that any user may make.
func (h *Store) CheckLogin(ctx context.Context) error {
	return reword(h.call(ctx, "getServerDefaults", new(emptypb.Empty), new(emptypb.Empty)))
}
