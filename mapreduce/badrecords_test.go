package mapreduce_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"path"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/mr/task"
	"github.com/heddle/heddle/mapreduce"
	"github.com/heddle/heddle/mapreduce/mapreducetest"
)

func TestBadRecordsAreBoundedCountedAndListed(t *testing.T) {
	job := mapreduce.Job[int, nothing]{
		Source: mapreduce.MapFrom(mapreduce.JSONLines[int](), func(t *mapreduce.Task, numbers iter.Seq[int], emit func(int, nothing)) error {
			for n := range numbers {
				if n < 0 {
					t.Reject(fmt.Append(nil, n), errors.New("it is negative"))
				} else {
					emit(n, nothing{})
				}
			}
			return nil
		}),
		TotalOrder: true, Reducers: 2,
	}
	in := files{"a": "3\n-1\n1\n", "b": "2\nx\n"}
	refused(t, job, in, nil, "bad record at offset 2 of", `"-1": it is negative`, "--max-bad-records N")
	refused(t, job, in, []string{"--max-bad-records=1"}, "bad record at offset 2 of", `/b, "x"`, "one more than --max-bad-records 1")
	refused(t, job, in, []string{"--max-bad-records=1", "--split-size=8B"}, "2 bad records")

	result := mapreducetest.Run(t, job, in, "--max-bad-records=2")
	equal(t, result.Lines(), []string{"1", "2", "3"})
	equal(t, result.Counters[task.EngineGroup][task.BadRecords], 2)
	var listed []string
	for line := range strings.Lines(result.Files["_rejected/stage0-task0.jsonl"]) {
		var bad task.BadRecord
		must(t, json.Unmarshal([]byte(line), &bad))
		listed = append(listed, fmt.Sprintf("%s %d %s %.14s", path.Base(bad.File), bad.Offset, bad.Record, bad.Cause))
	}
	equal(t, listed, []string{"a 2 -1 it is negative", "b 2 x invalid charac"})
}

func TestAReducersBadRecordHasAStageAndNoOffset(t *testing.T) {
	job := mapreduce.Job[[]byte, nothing]{Map: keyOnly,
		Reduce: func(t *mapreduce.Task, key []byte, _ iter.Seq[nothing], _ func([]byte, nothing)) error {
			t.Reject(key, errors.New("odd"))
			return nil
		}}
	result := mapreducetest.Run(t, job, files{"in": "7"}, "--max-bad-records=1")
	equal(t, result.Files["_rejected/stage1-task0.jsonl"], `{"cause":"odd","record":"7","stage":"reduce"}`+"\n")
}
