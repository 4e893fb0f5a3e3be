package yarnfront

import (
	"context"
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/heddle/heddle/internal/base/connlimit"
	"github.com/heddle/heddle/internal/base/lazy"
	"github.com/heddle/heddle/nodemanager/internal/served"
)

const (
	shuffleService = "mapreduce_shuffle"
	// A request and its reply both carry these, in the headers name and version.
	shuffleName, shuffleVersion = "mapreduce", "1.0.0"

	// maxMaps is far above the 20 that MapReduce and Tez ask for at once.
	maxMaps       = 1000
	maxHeaderSize = 128 << 10
	// maxFetchers bounds the connections that have shown a signature.
	maxFetchers = 8192
	// A reader has stallTimeout to take each stretch of sendSize bytes.
	sendSize     = 4 << 20
	stallTimeout = 3 * time.Minute
)

var mapName = lazy.Regexp(`^[A-Za-z0-9_-]{1,200}$`)

// A shuffle gives reducers their partitions of maps' output.
type shuffle struct {
	port  string
	keyOf func(application string) []byte
	files *served.Source
	log   *slog.Logger
	// A connection counts among strangers until its first signed request, so they cannot crowd out the fetchers.
	strangers, fetchers *connlimit.Limiter
	// held has each connection's place in one of the two, as a function that gives it up.
	held sync.Map
}

type connKey struct{}

func serveShuffle(ctx context.Context, listener net.Listener, keyOf func(string) []byte, files *served.Source, log *slog.Logger) error {
	s := &shuffle{
		port: strconv.Itoa(portOf(listener)), keyOf: keyOf, files: files, log: log,
		strangers: connlimit.New(connlimit.Handshakes), fetchers: connlimit.New(maxFetchers),
	}
	routes := http.NewServeMux()
	routes.Handle("GET /mapOutput", s)
	server := &http.Server{
		Handler: routes, MaxHeaderBytes: maxHeaderSize,
		ReadTimeout: 10 * time.Second, WriteTimeout: stallTimeout, IdleTimeout: 30 * time.Second,
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelDebug),
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, connKey{}, conn)
		},
		ConnState: func(conn net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				s.move(conn, s.strangers)
			case http.StateClosed:
				s.move(conn, nil)
			}
		},
	}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serve the shuffle: %w", err)
	}
	return nil
}

// move counts a connection in another limiter, or in none. Wrapping it instead would cost the use of sendfile.
func (s *shuffle) move(conn net.Conn, to *connlimit.Limiter) {
	if release, ok := s.held.LoadAndDelete(conn); ok {
		release.(func())()
	}
	if to != nil {
		s.held.Store(conn, to.Hold(conn))
	}
}

func signature(key []byte, text string) string {
	mac := hmac.New(sha1.New, key)
	mac.Write([]byte(text))
	return base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

func (s *shuffle) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	application := "application" + strings.TrimPrefix(query.Get("job"), "job")
	key, shown := s.keyOf(application), r.Header.Get("UrlHash")
	if len(key) == 0 || !hmac.Equal([]byte(shown), []byte(signature(key, s.port+r.RequestURI))) {
		w.Header().Set("Connection", "close")
		http.Error(w, "the request is not signed with the key of a job on this node", http.StatusUnauthorized)
		return
	}
	s.move(r.Context().Value(connKey{}).(net.Conn), s.fetchers)
	w.Header().Set("ReplyHash", signature(key, shown))
	w.Header().Set("name", shuffleName)
	w.Header().Set("version", shuffleVersion)
	reducer, maps, err := parseFetch(query)
	if r.Header.Get("name") != shuffleName || r.Header.Get("version") != shuffleVersion {
		err = fmt.Errorf("only version %s of the shuffle named %s is supported", shuffleVersion, shuffleName)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}

	files := s.files.Of(application)
	defer files.Close()
	parts := make([]partition, len(maps))
	var length int64
	for i, name := range maps {
		if parts[i], err = locate(files, name, reducer); err != nil {
			s.files.Failures.Inc()
			s.log.Warn("cannot serve a map's output", "application", application, "map", name, "error", err)
			http.Error(w, fmt.Sprintf("the output of %s: %v", name, err), http.StatusInternalServerError)
			return
		}
		length += int64(len(parts[i].header)) + parts[i].length
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Length", strconv.FormatInt(length, 10))
	for _, part := range parts {
		if err := s.send(w, files, part); err != nil {
			s.log.Debug("a fetch of map output was cut short", "application", application, "error", err)
			return // The reply is shorter than it said, so its connection is closed.
		}
	}
}

// parseFetch reads which reducer asks for which maps. Tez also names its DAG, which the maps' names imply.
func parseFetch(query url.Values) (reducer int64, maps []string, _ error) {
	if len(query["job"]) != 1 || len(query["reduce"]) != 1 || len(query["map"]) == 0 {
		return 0, nil, errors.New("a request names one job, one reducer and some maps")
	}
	number, err := strconv.ParseUint(query.Get("reduce"), 10, 31)
	if err != nil {
		return 0, nil, fmt.Errorf("reduce=%.50q is not one reducer's number: ranges, as of tez_shuffle, are not supported", query.Get("reduce"))
	}
	for name := range strings.SplitSeq(strings.Join(query["map"], ","), ",") {
		if !mapName().MatchString(name) {
			return 0, nil, fmt.Errorf("%.50q is not the name of a map's attempt", name)
		}
		if len(maps) == maxMaps {
			return 0, nil, fmt.Errorf("a request may name at most %d maps", maxMaps)
		}
		maps = append(maps, name)
	}
	return int64(number), maps, nil
}

func (s *shuffle) send(w http.ResponseWriter, files *served.Files, part partition) error {
	file, _, err := files.Open(part.file)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := file.Seek(part.offset, io.SeekStart); err != nil {
		return err
	}
	if _, err := w.Write(part.header); err != nil {
		return err
	}
	for left := part.length; left > 0; {
		if err := http.NewResponseController(w).SetWriteDeadline(time.Now().Add(stallTimeout)); err != nil {
			return err
		}
		sent, err := io.CopyN(w, file, min(left, sendSize))
		s.files.Sent.Add(float64(sent))
		if err != nil {
			return err
		}
		left -= sent
	}
	return nil
}
