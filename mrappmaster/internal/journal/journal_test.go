package journal

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/checksum/damagetest"
	"github.com/heddle/heddle/internal/mr/mrpb"
)

type memory map[string][]byte

func (m memory) PutRecord(_ context.Context, name string, data []byte) error {
	m[name] = data
	return nil
}
func (m memory) Record(_ context.Context, name string) ([]byte, error) { return m[name], nil }
func (m memory) Records(context.Context) ([]string, error)             { return slices.Sorted(maps.Keys(m)), nil }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// takeOver does what a master does first, and describes what it inherits.
func takeOver(t *testing.T, store Store, attempt uint32) (*Journal, string) {
	j := New(store, attempt)
	recovered, err := j.Recover(t.Context())
	must(t, err)
	plan := recovered.Plan
	if plan == nil {
		plan = &mrpb.Plan{Notices: []string{fmt.Sprint("plan of ", attempt)}}
	}
	must(t, j.PutPlan(t.Context(), plan))
	inherited := plan.GetNotices()[0] + recovered.Winners
	for _, f := range recovered.Finished {
		inherited += " " + f.GetNode()
	}
	return j, inherited
}

func add(t *testing.T, j *Journal, entry string) {
	must(t, j.Append(t.Context(), []*mrpb.FinishedTask{{Node: entry}}))
}

func TestEntriesComeBackInOrder(t *testing.T) {
	store, want := memory{}, "plan of 1"
	for attempt := range uint32(12) {
		j, got := takeOver(t, store, attempt+1)
		if got != want {
			t.Fatalf("attempt %d inherits %q, want %q", attempt+1, got, want)
		}
		for batch := range 12 {
			entry := fmt.Sprint(attempt, ".", batch)
			add(t, j, entry)
			want += " " + entry
		}
	}
}

func TestLatePlanOfAReplacedMasterIsIgnored(t *testing.T) {
	store := memory{}
	first, _ := takeOver(t, store, 1)
	late := store[first.name(planPrefix)]
	clear(store)
	second, _ := takeOver(t, store, 2)
	add(t, second, "kept")
	store[first.name(planPrefix)] = late
	add(t, first, "of another plan")
	_, err := first.PutWinners(t.Context(), new(mrpb.Winners))
	must(t, err)
	if _, got := takeOver(t, store, 3); got != "plan of 2 kept" {
		t.Errorf("the third master inherits %q", got)
	}
}

func TestUnreadableRecordIsNamed(t *testing.T) {
	for data, want := range map[string]string{
		"\xff": "winners-1 is damaged", "\x08\x09": "winners-1 has format 9", "": "winners-1 has format 0",
	} {
		_, err := New(memory{"winners-1": seal([]byte(data))}, 2).Winners(t.Context(), "winners-1")
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestEveryFlippedBitAndEveryCutIsNoticed(t *testing.T) {
	store := memory{}
	j := New(store, 1)
	name, err := j.PutWinners(t.Context(), &mrpb.Winners{Summary: &heddlev1.Summary{Notices: []string{"a notice"}}})
	if err != nil {
		t.Fatal(err)
	}
	whole := store[name]
	for bit := range 8 * len(whole) {
		flipped := slices.Clone(whole)
		flipped[bit/8] ^= 1 << (bit % 8)
		for _, store[name] = range [][]byte{flipped, whole[:bit/8]} {
			if _, err := j.Winners(t.Context(), name); !errors.Is(err, ErrDamaged) {
				t.Fatalf("%x in place of %x: got %v", store[name], whole, err)
			}
		}
	}
}

func TestASuccessorNamesADamagedRecordAndUsesNoneOfIt(t *testing.T) {
	store := memory{}
	first, _ := takeOver(t, store, 1)
	add(t, first, "a task")
	for name, whole := range maps.Clone(store) {
		for how, damaged := range damagetest.Copies(whole) {
			store[name] = damaged
			recovered, err := New(store, 2).Recover(t.Context())
			if told := fmt.Sprint(err, recovered.Plan.GetNotices()); len(recovered.Finished) > 0 || !strings.Contains(told, name) {
				t.Fatalf("%s, %s: got %v, %v", name, how, recovered, err)
			}
		}
		store[name] = whole
	}
}
