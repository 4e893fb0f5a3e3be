package history

import (
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/resourcemanager/internal/listing"
	"github.com/heddle/heddle/resourcemanager/internal/state"
	"github.com/heddle/heddle/resourcemanager/internal/statepb"
)

const cluster = 7

var (
	start    = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)
	noLimits = Limits{Age: 1000 * time.Hour, Size: units.GiB, PerUser: units.GiB}
)

func minute(n int) time.Time { return start.Add(time.Duration(n) * time.Minute) }

type rig struct {
	*History
	t   *testing.T
	dir string
}

func newRig(t *testing.T) rig { return rig{t: t, dir: t.TempDir()}.nextLeader() }

func (r rig) nextLeader() rig {
	root, err := storage.Parse(r.dir)
	r.check(err)
	r.History = New(storage.Local{}, root, cluster, slog.New(slog.DiscardHandler))
	return r
}

func (r rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r rig) logFolder(number uint64) string {
	return filepath.Join(r.dir, "logs", state.ApplicationID(cluster, number))
}

func (r rig) storeLog(number uint64, size units.Bytes) {
	path := filepath.Join(r.logFolder(number), "1_a.stdout")
	r.check(os.MkdirAll(filepath.Dir(path), 0o700))
	r.check(os.WriteFile(path, nil, 0o600))
	r.check(os.Truncate(path, int64(size)))
}

// add gives an application a MiB of logs. It ran for the minute before its end.
func (r rig) add(number uint64, user string, ended int) {
	r.storeLog(number, units.MiB)
	app := &heddlev1.Application{
		Id: state.ApplicationID(cluster, number), Name: "Job of " + user, User: user, Queue: "team." + user, Attempt: 1,
		State:     heddlev1.ApplicationState_APPLICATION_STATE_SUCCEEDED,
		Submitted: timestamppb.New(minute(ended - 1)), Ended: timestamppb.New(minute(ended)),
	}
	r.check(r.Add(r.t.Context(), map[uint64]*statepb.HistoryRecord{number: {Application: app}}, minute(ended)))
}

// wantListed goes through the pages in both directions.
func (r rig) wantListed(filter *heddlev1.ApplicationFilter, numbers ...uint64) {
	r.t.Helper()
	var want []string
	for _, number := range numbers {
		want = append(want, state.ApplicationID(cluster, number))
	}
	for _, newestFirst := range []bool{false, true} {
		var got []string
		for request := (&heddlev1.ListApplicationsRequest{Filter: filter, NewestFirst: newestFirst, PageSize: 2}); ; {
			query, err := listing.Parse(request)
			r.check(err)
			page, err := r.List(r.t.Context(), query)
			r.check(err)
			for _, app := range page.Response().GetApplications() {
				got = append(got, app.GetId())
			}
			if request.PageToken = page.Response().GetNextPageToken(); request.PageToken == "" {
				break
			}
		}
		if !slices.Equal(got, want) {
			r.t.Errorf("the filter {%v} lists %v, not %v", filter, got, want)
		}
		slices.Reverse(want)
	}
}

// wantKept prunes, and checks what is listed and whose logs are left.
func (r rig) wantKept(limits Limits, now int, numbers ...uint64) {
	r.t.Helper()
	r.check(r.Prune(r.t.Context(), limits, 1<<20, minute(now)))
	r.wantListed(nil, numbers...)
	logs, err := os.ReadDir(filepath.Join(r.dir, "logs"))
	r.check(err)
	for _, number := range numbers {
		_, err := os.Stat(r.logFolder(number))
		r.check(err)
	}
	if len(logs) != len(numbers) {
		r.t.Errorf("the logs of %v are left", logs)
	}
}

func TestListingFilters(t *testing.T) {
	r := newRig(t)
	for i, number := range []uint64{1, 999, 1000, 1001, 5000} {
		r.add(number, []string{"ada", "grace"}[i%2], 10*i)
	}
	type filter = heddlev1.ApplicationFilter
	for _, r := range []rig{r, r.nextLeader()} {
		r.wantListed(&filter{User: "ada"}, 1, 1000, 5000)
		r.wantListed(&filter{Queue: "team"}, 1, 999, 1000, 1001, 5000)
		r.wantListed(&filter{Queue: "team.grace"}, 999, 1001)
		r.wantListed(&filter{Queue: "tea"})
		r.wantListed(&filter{Name: "job OF gr"}, 999, 1001)
		r.wantListed(&filter{Words: []string{"ADA", "_5000"}}, 5000)
		r.wantListed(&filter{States: []heddlev1.ApplicationState{heddlev1.ApplicationState_APPLICATION_STATE_FAILED}})
		r.wantListed(&filter{Since: timestamppb.New(minute(10)), Until: timestamppb.New(minute(30))}, 999, 1000, 1001)
	}
}

func TestASearchGoesOnPastManySegments(t *testing.T) {
	r := newRig(t)
	const last = (maxSegmentsPerPage+1)*segmentSize - 1
	for number := uint64(segmentSize); number < last; number += segmentSize {
		r.add(number, "grace", 0)
	}
	r.add(1, "ada", 0)
	r.add(last, "ada", 0)
	r.wantListed(&heddlev1.ApplicationFilter{Name: "ada"}, 1, last)
}

func TestABurstPushesOutOnlyItsUsersOldest(t *testing.T) {
	r := newRig(t)
	r.add(1, "ada", 1)
	r.add(2, "grace", 50) // It was submitted early, and ran for long.
	for i := range 6 {
		r.add(uint64(998+i), "grace", 10+i)
	}
	r.wantKept(Limits{Age: noLimits.Age, Size: units.GiB, PerUser: 5*units.MiB + 500*units.KiB}, 50, 1, 2, 1000, 1001, 1002, 1003)
	r.nextLeader().wantKept(Limits{Age: noLimits.Age, Size: 3*units.MiB + 500*units.KiB, PerUser: units.GiB}, 50, 1, 2, 1003)
}

func TestLogsThatAreStoredLateCount(t *testing.T) {
	r := newRig(t)
	r.add(1, "ada", 1)
	r.add(2, "ada", 1)
	r.add(3, "ada", 2)
	r.storeLog(3, 3*units.MiB)
	r.wantKept(Limits{Age: noLimits.Age, Size: units.GiB, PerUser: 4 * units.MiB}, 5, 3)
}

func TestLogsThatAreStoredHoursLateCount(t *testing.T) {
	r, limits := newRig(t), Limits{Age: noLimits.Age, Size: units.GiB, PerUser: 4 * units.MiB}
	r.add(1, "ada", 1)
	r.add(2, "ada", 2)
	r.wantKept(limits, 5, 1, 2)
	r.storeLog(2, 3*units.MiB)
	r.nextLeader().wantKept(limits, 25*60, 2)
}

func TestLogsThatCannotBeListedHoldNothingUp(t *testing.T) {
	r := newRig(t)
	r.add(1, "ada", 1)
	record, err := r.Record(t.Context(), 1)
	r.check(err)
	r.check(os.RemoveAll(r.logFolder(1)))
	r.check(os.Symlink(r.logFolder(1), r.logFolder(1)))
	r.check(r.Add(t.Context(), map[uint64]*statepb.HistoryRecord{1: record}, minute(1)))
	r.add(2, "ada", 2)
	r.check(os.Remove(r.indexPath(0).String()))
	r = r.nextLeader()
	r.wantListed(nil, 1, 2)
	r.check(r.Prune(t.Context(), Limits{Age: 1e6 * time.Hour, Size: units.GiB, PerUser: units.GiB}, 1, time.Now().Add(time.Hour)))
	r.wantListed(nil, 1, 2)
}

func TestWhatAnotherLeaderFreedIsNotFreedAgain(t *testing.T) {
	r, limits := newRig(t), Limits{Age: noLimits.Age, Size: units.GiB, PerUser: 2*units.MiB + 500*units.KiB}
	for i, number := range []uint64{1, 1000, 1001, 2000} {
		r.add(number, "ada", i)
	}
	r.wantKept(noLimits, 10, 1, 1000, 1001, 2000)
	r.nextLeader().wantKept(limits, 10, 1001, 2000)
	r.wantKept(limits, 10, 1001, 2000)
}

func TestWhatIsTooOldGoes(t *testing.T) {
	r := newRig(t)
	r.add(1, "ada", 1)
	r.add(1000, "grace", 2)
	r.add(1001, "ada", 30)
	for range 2 {
		r.wantKept(Limits{Age: time.Hour, Size: units.GiB, PerUser: units.GiB}, 70, 1001)
	}
	lacking, err := r.Lacks(t.Context(), []uint64{1, 1001})
	r.check(err)
	if _, err := os.Stat(r.folder(0).String()); !os.IsNotExist(err) || !slices.Equal(lacking, []uint64{1}) {
		t.Errorf("the empty segment gives %v, and %v have no record", err, lacking)
	}
}

func TestAnIndexIsMendedFromTheRecords(t *testing.T) {
	r := newRig(t)
	index := filepath.Join(r.dir, "history", "7", "0", "index")
	r.add(1, "ada", 1)
	stale, err := os.ReadFile(index)
	r.check(err)
	r.add(2, "grace", 2)
	for _, spoil := range []func() error{
		func() error { return os.WriteFile(index, stale, 0o600) },
		func() error { return os.Truncate(index, 30) },
		func() error { return os.Remove(index) },
	} {
		r.check(spoil())
		r.wantKept(noLimits, 2, 1, 2)
		r.check(spoil())
		r.nextLeader().wantKept(noLimits, 2, 1, 2)
	}
}

func TestDamagedAndNewerFilesAreRefused(t *testing.T) {
	r := newRig(t)
	r.add(1, "ada", 1)
	r.check(os.Truncate(filepath.Join(r.dir, "history", "7", "0", "1"), 30))
	if _, err := r.Record(t.Context(), 1); err == nil || !strings.Contains(err.Error(), "is damaged") {
		t.Errorf("a record that is cut short gives %v", err)
	}
	_, err := r.write(t.Context(), r.indexPath(0), &statepb.HistoryIndex{Format: format + 1})
	r.check(err)
	if err := r.nextLeader().Prune(t.Context(), noLimits, 1<<20, minute(1)); err == nil || !strings.Contains(err.Error(), "newer release") {
		t.Errorf("a newer index gives %v", err)
	}
}

func TestOnlyADamagedRecordIsReplaced(t *testing.T) {
	r := newRig(t)
	r.add(1, "ada", 1)
	r.add(2, "ada", 2)
	r.check(os.WriteFile(filepath.Join(r.dir, "history", "7", "0", "2"), []byte("damaged"), 0o600))
	r = r.nextLeader()
	const succeeded, failed = heddlev1.ApplicationState_APPLICATION_STATE_SUCCEEDED, heddlev1.ApplicationState_APPLICATION_STATE_FAILED
	for number, want := range map[uint64]heddlev1.ApplicationState{1: succeeded, 2: failed} {
		restored := &heddlev1.Application{Id: state.ApplicationID(cluster, number), State: failed, Ended: timestamppb.New(minute(9))}
		r.check(r.Add(t.Context(), map[uint64]*statepb.HistoryRecord{number: {Application: restored}}, minute(9)))
		if record, err := r.Record(t.Context(), number); err != nil || record.GetApplication().GetState() != want {
			t.Errorf("record %d is %v, %v", number, record, err)
		}
	}
	r.wantListed(&heddlev1.ApplicationFilter{States: []heddlev1.ApplicationState{succeeded}}, 1)
}
