package multistore

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/heddle/heddle/internal/hadoop/conf"
	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/hdfs"
	"github.com/heddle/heddle/internal/storage/s3"
)

// SettingsVariable carries a submitter's store settings to a job's containers.
// Its value may hold secrets.
const SettingsVariable = "HEDDLE_STORES"

const settingsFormat = 1

// settings are the value of [SettingsVariable]. They come before whatever the
// machine they arrive on would say.
type settings struct {
	Format    int                      `json:"format"`
	DefaultFS string                   `json:"defaultFS,omitempty"`
	User      string                   `json:"user,omitempty"`
	HDFS      map[string]hdfs.Settings `json:"hdfs,omitempty"` // by host
	S3        map[string]s3.Settings   `json:"s3,omitempty"`   // by bucket
	// UnusedHDFS is the default name service, if none of the job's paths lies in it.
	UnusedHDFS string `json:"unusedHDFS,omitempty"`
}

// A configuration is all that describes the stores to this process.
type configuration struct {
	getenv  func(string) string
	shipped settings
	hadoop  *conf.Config
	aws     *s3.Resolver
	// properties are those of hadoop that came from no file.
	properties map[string]string
}

func loadConfiguration(getenv func(string) string, properties map[string]string) (*configuration, error) {
	c := &configuration{getenv: getenv, aws: s3.NewResolver(getenv), properties: properties}
	if text := getenv(SettingsVariable); text != "" {
		if json.Unmarshal([]byte(text), &c.shipped) != nil || c.shipped.Format != settingsFormat {
			return nil, fmt.Errorf("%s is not in format %d", SettingsVariable, settingsFormat)
		}
	}
	var err error
	if c.hadoop, err = conf.Load(getenv, conf.Core, conf.HDFS); err != nil {
		if c.shipped.Format == 0 {
			return nil, err
		}
		c.hadoop = conf.New(getenv) // a job does not depend on the node's files
	}
	if c.shipped.DefaultFS != "" {
		c.hadoop.Set("fs.defaultFS", c.shipped.DefaultFS)
	}
	for name, value := range properties {
		if name == "fs.default.name" {
			name = "fs.defaultFS"
		}
		c.hadoop.Set(name, value)
	}
	return c, nil
}

func (c *configuration) defaultFS() string {
	return cmp.Or(c.hadoop.Get("fs.defaultFS"), c.hadoop.Get("fs.default.name"))
}

func (c *configuration) defaultRoot() (storage.Path, error) {
	text := cmp.Or(c.defaultFS(), "file:///")
	if !storage.HasScheme(text) {
		text = "hdfs://" + text // an old spelling
	}
	p, err := storage.Parse(text)
	if err != nil {
		return storage.Path{}, fmt.Errorf("fs.defaultFS: %w", err)
	}
	return p.Root(), nil
}

func (c *configuration) user() (string, error) {
	if c.shipped.User != "" {
		return c.shipped.User, nil
	}
	return hdfs.User(c.hadoop, c.getenv)
}

func (c *configuration) hdfs(host string) (hdfs.Settings, error) {
	if host == "" {
		root, err := c.defaultRoot()
		if err != nil {
			return hdfs.Settings{}, err
		}
		host = root.Host()
		if root.Scheme() != storage.HDFS || host == "" {
			return hdfs.Settings{}, errors.New(
				"no NameNode: write hdfs://host:port/path, or set HADOOP_CONF_DIR to where core-site.xml has fs.defaultFS")
		}
	}
	if s, ok := c.shipped.HDFS[host]; ok && len(s.NameNodes) > 0 {
		return s, nil
	}
	for _, s := range c.shipped.HDFS {
		if s.Serves(host) {
			return s, nil
		}
	}
	user, err := c.user()
	if err != nil {
		return hdfs.Settings{}, err
	}
	if user == "" {
		return hdfs.Settings{}, errors.New("this account has no name: set HADOOP_USER_NAME")
	}
	return hdfs.LoadSettings(c.hadoop, host, user)
}

// export returns the settings of the stores that hold paths. Those of a default
// HDFS go along, for the sake of tasks that call "hadoop fs".
func (c *configuration) export(paths []storage.Path) (settings, error) {
	out := settings{Format: settingsFormat, HDFS: map[string]hdfs.Settings{}}
	maps.Copy(out.HDFS, c.shipped.HDFS)
	addHDFS := func(host string) error {
		s, err := c.hdfs(host)
		if err == nil {
			out.HDFS[cmp.Or(host, s.Name)], out.HDFS[s.Name], out.User = s, s, s.User
		}
		if s.Name == out.UnusedHDFS {
			out.UnusedHDFS = ""
		}
		return err
	}
	if root, err := c.defaultRoot(); err == nil && root.Scheme() == storage.HDFS && addHDFS(root.Host()) == nil {
		out.DefaultFS, out.UnusedHDFS = c.defaultFS(), out.HDFS[root.Host()].Name
	}
	for _, text := range c.hadoop.List("mapreduce.job.hdfs-servers") {
		p, err := storage.Parse(text)
		if err != nil {
			return out, fmt.Errorf("mapreduce.job.hdfs-servers: %w", err)
		}
		paths = append(slices.Clip(paths), p)
	}
	for _, p := range paths {
		if p.Scheme() != storage.HDFS {
			continue
		}
		if err := addHDFS(p.Host()); err != nil {
			return out, fmt.Errorf("%s: %w", p, err)
		}
	}
	return out, nil
}

// Environment returns the variables with which a process on another machine
// reaches the stores of paths as this one does. They may hold secrets.
func (s *Stores) Environment(paths ...storage.Path) (map[string]string, error) {
	variables := map[string]string{}
	c, err := s.configuration()
	if err != nil {
		if !slices.ContainsFunc(paths, func(p storage.Path) bool { return p.Scheme() != storage.File }) {
			return variables, nil // local work does not depend on Hadoop's files
		}
		return nil, err
	}
	out, err := c.export(paths)
	if err == nil {
		out.S3, err = s.exportBuckets(context.Background(), paths)
	}
	if err != nil || len(out.HDFS)+len(out.S3) == 0 {
		return variables, err
	}
	for _, bucket := range out.S3 {
		bucket.AskForRole(variables)
	}
	data, err := json.Marshal(out)
	variables[SettingsVariable] = string(data)
	return variables, err
}

// ParseHadoop is [storage.Parse] as Hadoop's commands do it: a plain path lies in
// fs.defaultFS, and a relative one in the user's home directory there.
func (s *Stores) ParseHadoop(text string) (storage.Path, error) {
	if text == "" || storage.HasScheme(text) {
		return storage.Parse(text)
	}
	c, err := s.configuration()
	if err != nil {
		return storage.Path{}, err
	}
	root, err := c.defaultRoot()
	switch {
	case err != nil:
		return storage.Path{}, err
	case root.Scheme() == storage.File:
		return storage.Parse(text)
	case strings.HasPrefix(text, "/"):
		return root.Join(text), nil
	}
	home, err := s.Home(root)
	return home.Join(text), err
}

// Home returns the user's home directory in p's store.
func (s *Stores) Home(p storage.Path) (storage.Path, error) {
	c, err := s.configuration()
	if err != nil {
		return storage.Path{}, err
	}
	if p.Scheme() == storage.File {
		return storage.Parse(c.getenv("HOME"))
	}
	user, err := c.user()
	return p.Root().Join(cmp.Or(c.hadoop.Get("dfs.user.home.dir.prefix"), "/user"), user), err
}

// Property returns one of Hadoop's settings, which may be empty.
func (s *Stores) Property(name string) (string, error) {
	c, err := s.configuration()
	if err != nil {
		return "", err
	}
	return c.hadoop.Get(name), nil
}

// TrashInterval returns how long the trash of p's store keeps a file: the
// fs.trash.interval that a NameNode imposes, or else ours. Zero means no trash.
func (s *Stores) TrashInterval(ctx context.Context, p storage.Path) (time.Duration, error) {
	store, err := s.For(p)
	if err != nil {
		return 0, err
	}
	var minutes float64
	if h, ok := store.(*hdfs.Store); ok {
		imposed, err := h.TrashInterval(ctx, p)
		if err != nil {
			return 0, err
		}
		minutes = float64(imposed)
	}
	if minutes <= 0 {
		text, err := s.Property("fs.trash.interval")
		if err != nil {
			return 0, err
		}
		if minutes, err = strconv.ParseFloat(cmp.Or(text, "0"), 64); err != nil || math.IsNaN(minutes) {
			return 0, fmt.Errorf("fs.trash.interval is %q, not a number of minutes", text)
		}
	}
	const century = 100 * 365 * 24 * 60 // well within a Duration
	return time.Duration(min(max(minutes, 0), century) * float64(time.Minute)), nil
}
