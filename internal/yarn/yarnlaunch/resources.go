package yarnlaunch

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/heddle/heddle/internal/base/sharedcache"
	"github.com/heddle/heddle/internal/hadoop/yarnpb"
	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/multistore"
)

const (
	parallelFetches = 4
	// wildcard, as the last element of a name, stands for each entry of a folder. Hadoop's -libjars uses it.
	wildcard = "*"
)

// A localResource is a file, archive or folder that a container finds in its working folder.
type localResource struct {
	name     string
	source   storage.Path
	size     int64
	modified time.Time
	unpack   bool
	// pattern, if set, chooses the members to unpack from a jar.
	pattern string
	// shared means that the user's other applications may want it too.
	shared bool
}

// parseResources returns a launch's resources in order of name. A URL without a scheme lies in the site's fs.defaultFS.
func parseResources(entries []*yarnpb.StringLocalResourceMap, siteDir string) ([]localResource, error) {
	variables := map[string]string{"HADOOP_CONF_DIR": siteDir}
	site := multistore.New(func(name string) string { return variables[name] })
	defer site.Close()
	resources := make([]localResource, len(entries))
	for i, entry := range entries {
		var err error
		if resources[i], err = parseResource(entry.GetKey(), entry.GetValue(), site); err != nil {
			return nil, fmt.Errorf("resource %.200q: %w", entry.GetKey(), err)
		}
	}
	slices.SortStableFunc(resources, func(a, b localResource) int { return cmp.Compare(a.name, b.name) })
	return resources, nil
}

func parseResource(name string, given *yarnpb.LocalResource, site *multistore.Stores) (localResource, error) {
	r := localResource{
		name: path.Clean(name), size: given.GetSize(), modified: time.UnixMilli(given.GetTimestamp()),
		unpack: given.GetType() != yarnpb.LocalResourceType_FILE,
		shared: given.GetVisibility() != yarnpb.LocalResourceVisibility_APPLICATION,
	}
	if !filepath.IsLocal(r.name) || r.name == "." || strings.Contains(name, "\x00") {
		return r, errors.New("its name does not lead into the working folder")
	}
	if given.GetType() == yarnpb.LocalResourceType_PATTERN {
		r.pattern = cmp.Or(given.GetPattern(), ".*")
	}
	url := given.GetResource()
	if url.GetUserInfo() != "" {
		return r, errors.New("its URL has a user or a key in it, which is not supported")
	}
	host := url.GetHost()
	if url.GetPort() > 0 {
		host = net.JoinHostPort(strings.Trim(host, "[]"), strconv.Itoa(int(url.GetPort())))
	}
	if url.GetScheme() == "" && host != "" || !strings.HasPrefix(url.GetFile(), "/") || strings.Contains(url.GetScheme()+host, "/") {
		return r, errors.New("its URL must have a whole path, and a scheme if it has a host")
	}
	var err error
	if url.GetScheme() == "" {
		r.source, err = site.ParseHadoop(url.GetFile())
	} else {
		r.source, err = storage.Parse(url.GetScheme() + "://" + host + url.GetFile())
	}
	return r, err
}

// base is its name in the cache. Java goes by the suffix of a link's target.
func (r localResource) base() string {
	if r.source.IsRoot() {
		return "root"
	}
	return r.source.Base()
}

func (r localResource) key() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %d %d %t %q", r.source, r.size, r.modified.UnixMilli(), r.unpack, r.pattern))
	return fmt.Sprintf("%x", sum[:16])
}

// A provider puts resources in a container's working folder.
type provider struct {
	work      string
	container uint64
	// userCache outlasts the application, and applicationCache does not.
	userCache, applicationCache string
	limit                       int64
}

// provide fetches those of resources that are not cached, and links them all.
func (p provider) provide(ctx context.Context, store storage.Store, resources []localResource) error {
	cached := make([]string, len(resources))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelFetches)
	for i, r := range resources {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			cache := p.applicationCache
			if r.shared {
				cache = p.userCache
			}
			folder, err := sharedcache.Get(ctx, cache, r.key(), p.container, func(folder string) error {
				return fetcher{store, p.limit}.fetch(ctx, r, folder)
			})
			if err != nil {
				return fmt.Errorf("fetch %s: %w", r.source.HadoopURL(), err)
			}
			cached[i] = filepath.Join(folder, r.base())
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return link(p.work, resources, cached)
}

// link gives each resource its name. No link is made through another, which would change what is cached.
func link(work string, resources []localResource, cached []string) error {
	root, err := os.OpenRoot(work)
	if err != nil {
		return err
	}
	defer root.Close()
	var folders []string
	for i, r := range resources {
		if path.Base(r.name) == wildcard {
			folders = append(folders, cached[i])
			continue
		}
		err := root.MkdirAll(path.Dir(r.name), 0o700)
		if err == nil {
			err = root.Symlink(cached[i], r.name)
		}
		if err != nil {
			return fmt.Errorf("resource %q cannot have that name, since something else has it or a part of it: %w", r.name, err)
		}
	}
	for _, folder := range folders {
		entries, err := os.ReadDir(folder)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			// A resource that was given the same name comes first.
			if err := root.Symlink(filepath.Join(folder, entry.Name()), entry.Name()); err != nil && !errors.Is(err, fs.ErrExist) {
				return err
			}
		}
	}
	return nil
}
