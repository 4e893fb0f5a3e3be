// Probe is a word count that tests can watch and steer. They build it in a
// module of its own, as a user would.
package main

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/heddle/heddle/mapreduce"
)

var control = flag.String("control", "", "folder through which the test steers the job")

func main() {
	mapreduce.Main(mapreduce.Job[[]byte, int64]{Name: "probe", Map: count, Combine: mapreduce.Sum[int64]})
}

func count(t *mapreduce.Task, line []byte, emit func([]byte, int64)) error {
	if path, offset := t.Position(); offset == 0 {
		if err := noteStart(filepath.Base(path)); err != nil {
			return err
		}
	}
	for word := range bytes.FieldsSeq(line) {
		switch string(word) {
		case "hold":
			awaitRelease()
		case "nap":
			time.Sleep(50 * time.Millisecond)
		case "boom":
			panic("the probe blew up")
		}
		t.Counter("Probe", "Words").Add(1)
		emit(word, 1)
	}
	return nil
}

func noteStart(name string) error {
	log, err := os.OpenFile(filepath.Join(*control, "started"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(log, name)
	return errors.Join(err, log.Close())
}

func awaitRelease() {
	for {
		if _, err := os.Stat(filepath.Join(*control, "released")); err == nil {
			return
		}
		time.Sleep(5 * time.Millisecond)
	}
}
