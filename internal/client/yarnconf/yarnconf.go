// Package yarnconf writes the HADOOP_CONF_DIR with which YARN's clients use a Heddle cluster.
package yarnconf

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/internal/hadoop/conf"
	"github.com/heddle/heddle/internal/hadoop/yarn"
)

// tokenFile is in a folder of its own, because Spark ships every file at the top to its containers. Frameworks also
// ship the setting that names it, and a container on this host would load it. But Hadoop expands the reference in
// the name wherever the variable is set, and so in a container the setting names no file.
const tokenFile = "heddle/tokens${env.HEDDLE_CONTAINER}"

// proxyReferences lead the setting that names the token file, and expand to nothing unless the client acts for another user.
// Such a client then finds no token and is refused. Otherwise its job would run as the token's user, since RPC hides the proxy.
const proxyReferences = "${env.HADOOP_PROXY_USER-}${env.HEDDLE_ACT_FOR-}"

// DefaultLifetime is long because a client that follows a job needs its token until the job ends.
const DefaultLifetime = 30 * 24 * time.Hour

// ErrFrontOff means that no ResourceManager serves YARN's protocols.
var ErrFrontOff = errors.New("the cluster does not take YARN's applications: " +
	"an admin must set yarn.listen on its services, or start heddle dev with --yarn")

// Options say what to write.
type Options struct {
	// Dir must be absent, empty, or one that [Configure] wrote.
	Dir string
	// From has the settings to keep. By default, those are the ones already in Dir.
	From string
	// Lifetime is the token's. Zero means [DefaultLifetime].
	Lifetime time.Duration
}

// A Result says what the user should know.
type Result struct {
	Expires time.Time
	Notes   []string
}

// Wrote reports whether a folder is from [Configure].
func Wrote(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, tokenFile))
	return dir != "" && err == nil
}

// HasSettings reports whether a folder has any of Hadoop's site files.
func HasSettings(dir string) bool {
	return slices.ContainsFunc(sites, func(site conf.Site) bool {
		_, err := os.Stat(filepath.Join(dir, string(site)))
		return !errors.Is(err, fs.ErrNotExist) // Reading it will say what else is wrong.
	})
}

// Configure writes site files and a token of the client's user, all for that user's eyes only.
func Configure(ctx context.Context, client *api.Client, options Options) (Result, error) {
	dir, err := filepath.Abs(options.Dir)
	if err != nil {
		return Result{}, err
	}
	if err := checkDir(dir); err != nil {
		return Result{}, err
	}
	if options.From == "" && Wrote(dir) {
		options.From = dir
	}
	files, err := readFolder(options.From)
	if err != nil {
		return Result{}, err
	}
	cluster, err := client.Cluster(ctx)
	if err != nil {
		return Result{}, err
	}
	fronts := frontsOf(cluster)
	if len(fronts) == 0 {
		return Result{}, ErrFrontOff
	}
	if options.Lifetime == 0 {
		options.Lifetime = DefaultLifetime
	}
	issued, err := client.FrontToken(ctx, yarn.Front, options.Lifetime)
	if err != nil {
		return Result{}, err
	}
	notes := files.adapt(cluster, filepath.Join(dir, tokenFile))
	tokens := tokensFor(issued, fronts, func(host string) []string {
		addresses, err := net.DefaultResolver.LookupHost(ctx, host)
		if err != nil {
			notes = append(notes, fmt.Sprintf("The token will not work at %s: %v", host, err))
		}
		return addresses
	})
	err = files.write(dir, tokens.Marshal())
	return Result{Expires: issued.GetExpires().AsTime(), Notes: notes}, err
}

func checkDir(dir string) error {
	entries, err := os.ReadDir(dir)
	switch {
	case strings.Contains(dir, ",") || strings.Contains(dir, "${"):
		return fmt.Errorf("%s has a comma or ${ in its path, which Hadoop's settings cannot name", dir)
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return err
	case len(entries) > 0 && !Wrote(dir):
		return fmt.Errorf("%s has other files in it: name a new folder, and keep this one's settings with --from", dir)
	default:
		return nil
	}
}

// A folder is the files at the top of a HADOOP_CONF_DIR.
type folder struct {
	sites  map[conf.Site][]conf.Property
	others map[string]file
}

type file struct {
	content    []byte
	executable bool
}

// readFolder returns an empty folder for no name.
func readFolder(dir string) (folder, error) {
	f := folder{sites: map[conf.Site][]conf.Property{}, others: map[string]file{}}
	if dir == "" {
		return f, nil
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return f, err
	}
	for _, entry := range entries {
		name, site := filepath.Join(dir, entry.Name()), conf.Site(entry.Name())
		if slices.Contains(sites, site) {
			if f.sites[site], err = conf.ReadProperties(name); err != nil {
				return f, err
			}
		} else if info, err := os.Stat(name); err == nil && info.Mode().IsRegular() {
			switch content, err := os.ReadFile(name); {
			case err == nil:
				f.others[entry.Name()] = file{content, info.Mode()&0o100 != 0}
			case !errors.Is(err, fs.ErrPermission): // A file for the daemons alone was of no use to the user there either.
				return f, err
			}
		}
	}
	return f, nil
}

// write begins with the tokens, which mark the folder as ours even if the rest fails.
func (f folder) write(dir string, tokens []byte) error {
	write := func(name string, content []byte, mode os.FileMode) error {
		// Unlike renameio.WriteFile, this does not keep a wider mode that the file has been given since.
		pending, err := renameio.NewPendingFile(filepath.Join(dir, name), renameio.WithStaticPermissions(mode))
		if err != nil {
			return err
		}
		defer pending.Cleanup() //nolint:errcheck // It has nothing to do after a success.
		if _, err := pending.Write(content); err != nil {
			return err
		}
		return pending.CloseAtomicallyReplace()
	}
	if err := os.MkdirAll(filepath.Dir(filepath.Join(dir, tokenFile)), 0o700); err != nil {
		return err
	}
	errs := []error{write(tokenFile, tokens, 0o600)}
	for site, properties := range f.sites {
		errs = append(errs, write(string(site), conf.Marshal(properties), 0o600))
	}
	for name, other := range f.others {
		mode := os.FileMode(0o600)
		if other.executable {
			mode = 0o700
		}
		errs = append(errs, write(name, other.content, mode))
	}
	return errors.Join(errs...)
}
