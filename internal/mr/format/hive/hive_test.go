package hive

import (
	"slices"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/mr/format/table"
)

func TestFoldersRoundTrip(t *testing.T) {
	for value, want := range map[string]string{
		"2026-01-31 15:04": "k=2026-01-31 15%3A04", "a/b=c%41": "k=a%2Fb%3Dc%2541", "é+}\n": "k=é+}%0A", Null: "k=%5F_HIVE_DEFAULT_PARTITION__",
	} {
		folder := Folder("k", value)
		if got := Columns("/t/" + folder + "/part"); folder != want || !slices.Equal(got, []table.Constant{{Name: "k", Text: value}}) {
			t.Errorf("%q is in %q, which is read as %v", value, folder, got)
		}
	}
	got := Columns("s3://b/a=outer/=x/t/a=100%/b=%zz%4/" + Folder("c", "") + "/file=name")
	if want := []table.Constant{{Name: "a", Text: "100%"}, {Name: "b", Text: "%zz%4"}, {Name: "c", Null: true}}; !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestFilter(t *testing.T) {
	for condition, want := range map[string]string{
		"m=9": "09", "M = 9, 10": "09 10", "m>9": "10 a%2Cb", "m>=010": "10 a%2Cb", "m<10": "09", "m<=10": "09 10",
		"m!=10,a%2Cb": "09 " + Null, "m=" + Null: Null, "other=1": "09 10 a%2Cb " + Null,
	} {
		filter, err := ParseFilter([]string{condition})
		if err != nil {
			t.Fatal(err)
		}
		kept := slices.DeleteFunc([]string{"09", "10", "a%2Cb", Null}, func(m string) bool { return !filter.Keeps("/t/m=" + m + "/part") })
		if got := strings.Join(kept, " "); got != want {
			t.Errorf("%s keeps %s, want %s", condition, got, want)
		}
	}
	for _, condition := range []string{"m", "=1", "m=", "m==1", "m<>1", "m<1,2", "m>" + Null} {
		if _, err := ParseFilter([]string{condition}); err == nil {
			t.Errorf("%s is accepted", condition)
		}
	}
}

func TestAMisspeltKeyListsTheRealOnes(t *testing.T) {
	filter, _ := ParseFilter([]string{"dya=1"})
	if err := filter.CheckUsed([]string{"/t/day=1/c=2/part"}); err == nil || !strings.Contains(err.Error(), `["c" "day"]`) {
		t.Errorf("got %v", err)
	}
}
