package s3

import (
	"errors"
	"io/fs"
	"net/http"
	"slices"
	"testing"

	"github.com/heddle/heddle/internal/storage"
)

func TestPartsAreSentInOrderUntilOneIsRefused(t *testing.T) {
	for _, refused := range []string{"none", "1", "2", "3"} {
		var sent []string
		s, p := offline(t, Settings{PartSize: 4}, func(r *http.Request) (int, http.Header) {
			number := r.URL.Query().Get("partNumber")
			sent = append(sent, number)
			if number == refused {
				return http.StatusForbidden, http.Header{}
			}
			return http.StatusOK, http.Header{"Etag": {number}}
		})
		w := s.WriteUpload(t.Context(), storage.Upload{Path: p, ID: "upload"})
		_, _ = w.Write([]byte("ten  bytes")) // Finish repeats a failure.
		etags, err := w.Finish()
		if refused == "none" && (err != nil || !slices.Equal(etags, []string{"1", "2", "3"})) {
			t.Errorf("the parts are %q, %v", etags, err)
		}
		if refused != "none" && (!errors.Is(err, fs.ErrPermission) || sent[len(sent)-1] != refused) {
			t.Errorf("with part %s refused, %q were sent, and the error is %v", refused, sent, err)
		}
	}
}
