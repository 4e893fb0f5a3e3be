package submit

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/hashcopy"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/localcluster"
	"github.com/heddle/heddle/internal/mr/mrpb"
)

// largeFile is the size from which a file is known by its time, not its content.
const largeFile = 4 * units.MiB

// A File is a local file to ship.
type File struct {
	// Name is its relative path in the working directory.
	Name       string
	Path       string
	Executable bool
	// Archive, if set, has the file unpacked under Name.
	Archive heddlev1.Archive
}

// A Target is the cluster that an application is about to be submitted to.
type Target struct {
	*Submission
	Client *api.Client
	Nodes  []*heddlev1.Node
	// embedded is nil on any other cluster.
	embedded *localcluster.Embedded
	// binary waits for the executable to be hashed. An embedded cluster has no use for it.
	binary func() (*hashedFile, error)
}

// ContainerSize fills in what asked leaves at zero, to suit the nodes.
func (t Target) ContainerSize(asked *heddlev1.Resources) *heddlev1.Resources {
	label := t.Options.NodeLabel
	lacksLabel := func(node *heddlev1.Node) bool { return label != "" && !slices.Contains(node.GetLabels(), label) }
	return containerSize(asked, t.Options.masterMemory(), slices.DeleteFunc(slices.Clone(t.Nodes), lacksLabel))
}

// ShipFiles puts the executable and then the other files in the cluster store.
// It first refuses more files than a submission can name, beside so many other bytes.
func (t Target) ShipFiles(ctx context.Context, otherBytes int) (files []*heddlev1.File, _ error) {
	size := specSize(otherBytes)
	for _, local := range t.files {
		if err := size.add(local.Name); err != nil {
			return nil, err
		}
	}
	for _, local := range t.files {
		file := &heddlev1.File{Name: local.Name, Executable: local.Executable, Archive: local.Archive}
		if err := t.ship(ctx, local.Path, file); err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	return files, nil
}

// ship links the executable on an embedded cluster, since it cannot be written to while
// it runs. Other files are copied: a task could change the user's own through a link,
// and the node checks an archive against its true digest.
func (t Target) ship(ctx context.Context, path string, file *heddlev1.File) (err error) {
	if t.embedded != nil && file.GetName() == mrpb.BinaryFile {
		return t.link(path, file)
	}
	var local *hashedFile
	if file.GetName() == mrpb.BinaryFile {
		local, err = t.binary()
	} else if local, err = openHashed(path, false); err == nil {
		defer local.Close()
	}
	if err != nil {
		return err
	}
	file.Digest = local.digest
	return t.Client.Upload(ctx, file, local.content)
}

func (t Target) link(path string, file *heddlev1.File) (err error) {
	if file.Digest, file.Size, err = quickDigest(path); err != nil {
		return err
	}
	if path, err = filepath.EvalSymlinks(path); err != nil {
		return fmt.Errorf("ship a file: %w", err)
	}
	return t.embedded.Link(path, file.GetDigest())
}

// A hashedFile is an open file, with what is shipped of it.
type hashedFile struct {
	io.Closer
	content *io.SectionReader
	digest  string
}

func openHashed(path string, strip bool) (*hashedFile, error) {
	if _, err := statShipped(path); err != nil {
		return nil, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("ship a file: %w", err)
	}
	hashed, err := hashFile(file, strip)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("ship a file: %w", err), file.Close())
	}
	return hashed, nil
}

func hashFile(file *os.File, strip bool) (*hashedFile, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	content := io.NewSectionReader(file, 0, info.Size())
	if strip {
		content = stripped(content)
	}
	memo := memoFor(file, content.Size(), time.Now())
	digest := memo.load()
	if digest == "" {
		if _, digest, err = hashcopy.Copy(io.Discard, content); err != nil {
			return nil, err
		}
		memo.store(digest)
	}
	return &hashedFile{file, content, digest}, nil
}

func statShipped(path string) (os.FileInfo, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, fmt.Errorf("ship a file: %w", err)
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("ship %s: it is not a regular file", path)
	}
	return info, nil
}

// quickDigest stands for a file's content. A large file, such as the job's
// executable, would take longer to read than a small job takes to run.
func quickDigest(path string) (digest string, size int64, _ error) {
	info, err := statShipped(path)
	if err != nil {
		return "", 0, err
	}
	content := fmt.Appendf(nil, "%q %d %d", path, info.Size(), info.ModTime().UnixNano())
	if info.Size() < int64(largeFile) {
		if content, err = os.ReadFile(path); err != nil {
			return "", 0, fmt.Errorf("ship a file: %w", err)
		}
	}
	return fmt.Sprintf("%x", sha256.Sum256(content)), info.Size(), nil
}

// otherFields is room for a submission's name, queue, keys and sizes.
const otherFields = 2 << 10

// A specSize is how many bytes a submission has so far. Counting them spares the
// upload of files that the cluster would then refuse.
type specSize int

// add counts the entry of one shipped file.
func (s *specSize) add(name string) error {
	if *s > heddlev1.MaxSpecSize {
		return fmt.Errorf("the command and its environment take %s, and a submission may take %s: ship large values as files",
			units.Bytes(*s), units.Bytes(heddlev1.MaxSpecSize))
	}
	entry := &heddlev1.File{Name: name, Digest: strings.Repeat("0", 2*sha256.Size), Size: int64(units.MiB), Executable: true}
	*s += specSize(proto.Size(&heddlev1.Launch{Files: []*heddlev1.File{entry}}))
	if *s+otherFields > heddlev1.MaxSpecSize {
		return fmt.Errorf("too many files to ship one by one: a submission of at most %s can name about 1,400. "+
			"Put them in a folder and ship that, which counts as one", units.Bytes(heddlev1.MaxSpecSize))
	}
	return nil
}
