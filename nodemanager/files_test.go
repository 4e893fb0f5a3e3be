package nodemanager_test

import (
	"bytes"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/cluster/filestream"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/cluster/rpc"
)

func whole(name string, size int64) *heddlev1.FileRange {
	return &heddlev1.FileRange{Name: name, Length: size}
}

// read returns what came for each range, which must be the same by gRPC and in a direct call.
func (r *rig) read(application string, ranges ...*heddlev1.FileRange) (data, problems []string) {
	r.Helper()
	request := &heddlev1.ReadFilesRequest{Ranges: ranges}
	data, problems = make([]string, len(ranges)), make([]string, len(ranges))
	add := func(chunk *heddlev1.FileChunk) error {
		data[chunk.GetRange()] += string(chunk.GetData())
		problems[chunk.GetRange()] += chunk.GetProblem()
		return nil
	}
	r.must(r.readDirectly(application, request, add))
	direct := slices.Concat(data, problems)
	clear(data)
	clear(problems)

	stream, err := r.as(application).ReadFiles(r.Context(), request)
	r.must(err)
	chunks, err := drain(stream)
	r.must(err)
	for _, chunk := range chunks {
		r.must(add(chunk))
	}
	if !slices.Equal(direct, slices.Concat(data, problems)) {
		r.Errorf("a direct call gives another answer than gRPC, with the problems %q", direct[len(ranges):])
	}
	return data, problems
}

func (r *rig) readDirectly(application string, request *heddlev1.ReadFilesRequest, receive func(*heddlev1.FileChunk) error) error {
	own := r.ca.Credentials(identity.Identity{Role: identity.Application, Name: application, Attempt: 1})
	return filestream.Read(r.Context(), own, &heddlev1.NodeRef{Name: "node-1", Address: r.hello.GetAddress()}, request, receive)
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(data)
	return data
}

func TestRangesAreServedFromEveryDisk(t *testing.T) {
	r := newRig(t)
	r.config.WorkDirs = append(r.config.WorkDirs, r.path("disk-2"))
	r.run()
	r.join()
	content := string(noise(3 << 20))
	r.output(r.sh(`mkdir $SERVED/maps; cp noise $SERVED/maps/big`, r.ship("noise", content)))
	r.output(r.sh(`printf small > $SERVED/small`))
	if len(r.glob("disk-1/*/apps/*/served/maps")) != 1 || len(r.glob("disk-2/*/apps/*/served/small")) != 1 {
		t.Fatal("the containers did not take the disks in turn")
	}

	data, problems := r.read(appA,
		&heddlev1.FileRange{Name: "maps/big", Offset: 1000, Length: 2 << 20}, whole("absent", 1), whole("small", 5), whole("absent", 0),
		whole("small", 6), &heddlev1.FileRange{Name: "small", Offset: -1, Length: 1}, whole("small", -1),
		&heddlev1.FileRange{Name: "small", Offset: math.MaxInt64, Length: 2}, whole("maps/big", 3<<20))
	if !slices.Equal(data, []string{content[1000 : 1000+2<<20], "", "small", "", "", "", "", "", content}) {
		t.Errorf("wrong data came, with the problems %q", problems)
	}
	for i, want := range []string{"", "missing", "", "", "has 5 bytes", "has 5 bytes", "has 5 bytes", "has 5 bytes", ""} {
		wantWords(t, problems[i], want)
		if want == "" && problems[i] != "" {
			t.Errorf("range %d has the problem %q", i, problems[i])
		}
	}
}

func TestOnlyAnApplicationsOwnRegularFilesAreServed(t *testing.T) {
	r := startRig(t)
	other := r.Grant(appB, units.GiB)
	r.Assign(other)
	r.must(r.start(other, r.sh(`printf private > $SERVED/f`)))
	r.wantExit(other, exited, 0)
	r.output(r.sh(`cd $SERVED; printf private > "$T/outside"; mkfifo pipe; mkdir dir
		ln -s "$T/outside" absolute; ln -s ../../` + appB + `/served/f relative; ln -s "$T" through`))
	refused := func(names ...string) {
		t.Helper()
		for _, name := range names {
			if data, problems := r.read(appA, whole(name, 7)); data[0] != "" || problems[0] == "" {
				t.Errorf("%q gave %q and the problem %q", name, data[0], problems[0])
			}
		}
	}
	refused("f", "absolute", "relative", "through/outside", "../../"+appB+"/served/f", r.path("outside"), "pipe", "dir", "", "a\x00b")
	r.output(r.sh(`rm -r $SERVED; ln -s ../` + appB + `/served $SERVED`))
	refused("f")
	if data, _ := r.read(appB, whole("f", 7)); data[0] != "private" {
		t.Errorf("the owner reads %q", data[0])
	}
}

func (r *rig) putRecord(application, name string, data []byte) error {
	stream, err := r.as(application).PutRecord(r.Context())
	r.must(err)
	// A failure to send shows in the answer.
	_ = stream.Send(&heddlev1.PutRecordRequest{Name: name})
	_ = rpc.SendChunks(bytes.NewReader(data), func(chunk []byte) error { return stream.Send(&heddlev1.PutRecordRequest{Data: chunk}) })
	_, err = stream.CloseAndRecv()
	return err
}

func (r *rig) record(application, name string) ([]byte, error) {
	stream, err := r.as(application).GetRecord(r.Context(), &heddlev1.GetRecordRequest{Name: name})
	r.must(err)
	var data bytes.Buffer
	err = rpc.ReceiveChunks(&data, stream.Recv)
	return data.Bytes(), err
}

func TestRecords(t *testing.T) {
	r := startRig(t)
	r.output(r.sh("true"))
	names := func(application string) string {
		listing, err := r.as(application).ListRecords(r.Context(), &heddlev1.ListRecordsRequest{})
		r.must(err)
		return strings.Join(listing.GetNames(), " ")
	}
	for _, data := range [][]byte{noise(1 << 20), nil, []byte("short")} {
		r.must(r.putRecord(appA, "plan", data))
		if got, err := r.record(appA, "plan"); err != nil || !bytes.Equal(got, data) {
			t.Errorf("%d bytes came back as %d, with %v", len(data), len(got), err)
		}
	}
	r.must(r.putRecord(appA, "journal-1.0_a", nil))
	unfinished, err := r.as(appA).PutRecord(r.Context())
	r.must(err)
	r.must(unfinished.Send(&heddlev1.PutRecordRequest{Name: "plan", Data: []byte("half")}))
	r.eventually("the unfinished record has begun", func() bool { return len(r.glob("store/records/*/*")) == 3 })
	if got, _ := r.record(appA, "plan"); string(got) != "short" || names(appA) != "journal-1.0_a plan" || names(appB) != "" {
		t.Errorf("the plan is %q, and the listings are %q and %q", got, names(appA), names(appB))
	}

	_, err = r.record(appB, "plan")
	wantCode(t, "another application's record", err, codes.NotFound)
	wantCode(t, "a record of an application that is not here", r.putRecord(appB, "plan", nil), codes.Aborted)
	for _, name := range []string{"", "..", "a/../../b", "a b", strings.Repeat("n", 201)} {
		wantCode(t, "storing "+name, r.putRecord(appA, name, nil), codes.InvalidArgument)
		_, err := r.record(appA, name)
		wantCode(t, "reading "+name, err, codes.InvalidArgument)
	}
	r.stop()
	if got, _ := os.ReadFile(r.path("store", "records", appA, "plan")); string(got) != "short" || len(r.glob("store/records/*/*")) != 2 {
		t.Errorf("a record that was cut off left %q and %v", got, r.glob("store/records/*/*"))
	}
}

func TestAMasterThatCleansUpStoresItsLastReport(t *testing.T) {
	r := startRig(t)
	master := r.launch(r.sh("await go"))
	r.Send(&heddlev1.NodeOrders{EndedApplications: []string{appA}})
	r.eventually("the node knows of the end", func() bool { return r.putRecord(appA, "plan", nil) != nil })
	_, err := r.as(appA).PutReport(r.Context(), &heddlev1.Report{})
	r.must(err)

	r.touch("go")
	r.wantExit(master, exited, 0)
	_, err = r.as(appA).PutReport(r.Context(), &heddlev1.Report{})
	wantCode(t, "a report after the last container", err, codes.Aborted)
}
