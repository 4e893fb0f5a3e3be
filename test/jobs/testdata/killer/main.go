// Killer submits a job that panics and one that hangs, kills the latter, and
// prints what their handles say.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/heddle/heddle/mapreduce"
)

func main() {
	launcher := mapreduce.Register(mapreduce.Job[string, int]{
		Map: func(t *mapreduce.Task, _ []byte, _ func(string, int)) error {
			marker := t.Property("marker")
			if marker == "" {
				panic("no marker")
			}
			if err := os.WriteFile(marker, nil, 0o666); err != nil {
				return err
			}
			<-t.Context().Done()
			return nil
		},
	})
	ctx := context.Background()
	for _, marker := range []string{"", os.Args[2]} {
		job, err := launcher.Submit(ctx, mapreduce.Options{Inputs: os.Args[1:2], Output: "out", Properties: map[string]string{"marker": marker}})
		check(err)
		if marker != "" {
			for _, err := os.Stat(marker); err != nil; _, err = os.Stat(marker) {
				time.Sleep(10 * time.Millisecond)
			}
			check(job.Kill(ctx))
		}
		err = job.Wait(ctx)
		fmt.Printf("failed=%v killed=%v: %v\n", errors.Is(err, mapreduce.ErrFailed), errors.Is(err, mapreduce.ErrKilled), err)
		check(job.Close())
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
