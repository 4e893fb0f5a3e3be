// Pagerank ranks pages by the links between them, which are lines of "from to".
// It shows iteration: a pipeline is fixed before it runs, so each round is one of
// several steps, and a counter tells whether another round is needed.
//
//	pagerank LINKS DIR [FLAGS]
//
// Each round writes a folder in DIR, with lines of "page TAB rank TAB links". The
// name of the last is printed. The flags are those of any job, such as --queue.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"iter"
	"log"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/heddle/heddle/mapreduce"
)

const (
	damping = 0.85
	// A rank has settled once a step changes it by less than tolerance.
	tolerance     = 1e-6
	stepsPerRound = 20
	// Lost data is computed again from the last checkpoint, and so in few steps.
	stepsPerCheckpoint = 5
	maxRounds          = 50

	counterGroup, unsettled = "PageRank", "Unsettled pages"
)

// A page is also a message to one: its own state, or a share of another's rank.
type page struct {
	Links          []string
	Rank, Incoming float64
}

func (p page) String() string { return fmt.Sprint(p.Rank, "\t", strings.Join(p.Links, " ")) }

func merge(a, b page) page {
	return page{append(a.Links, b.Links...), max(a.Rank, b.Rank), a.Incoming + b.Incoming}
}

type pages = mapreduce.Stage[string, page]

// readLinks gives every page that is mentioned the rank 1.
func readLinks(_ *mapreduce.Task, line []byte, emit func(string, page)) error {
	ends := strings.Fields(string(line))
	if len(ends) != 2 {
		return fmt.Errorf("want two pages in %q", line)
	}
	emit(ends[0], page{Links: ends[1:], Rank: 1})
	emit(ends[1], page{Rank: 1})
	return nil
}

func readPages(_ *mapreduce.Task, line []byte, emit func(string, page)) error {
	fields := strings.Fields(string(line))
	rank, err := strconv.ParseFloat(fields[1], 64)
	emit(fields[0], page{Links: fields[2:], Rank: rank})
	return err
}

func share(_ *mapreduce.Task, name string, p page, emit func(string, page)) error {
	emit(name, p)
	for _, link := range p.Links {
		emit(link, page{Incoming: p.Rank / float64(len(p.Links))})
	}
	return nil
}

func step(number int, before pages) pages {
	return mapreduce.StageOf(mapreduce.Job[string, page]{
		Name:    fmt.Sprint("step", number),
		Source:  mapreduce.MapStage(before, share),
		Combine: merge,
		Reduce: func(t *mapreduce.Task, name string, messages iter.Seq[page], emit func(string, page)) error {
			var p page
			for message := range messages {
				p = merge(p, message)
			}
			rank := 1 - damping + damping*p.Incoming
			if number == stepsPerRound && math.Abs(rank-p.Rank) >= tolerance {
				t.Counter(counterGroup, unsettled).Add(1)
			}
			emit(name, page{Links: p.Links, Rank: rank})
			return nil
		},
	})
}

var round = mapreduce.Command{
	Name: "pagerank",
	Define: func(flags *flag.FlagSet) mapreduce.Builder {
		resume := flags.Bool("resume", false, "read the output of an earlier round")
		return func([]string) (mapreduce.Program, error) {
			read := mapreduce.Job[string, page]{Name: "read", Map: readLinks, Combine: merge}
			if *resume {
				read = mapreduce.Job[string, page]{Name: "read", Map: readPages, MapOnly: true}
			}
			ranks := mapreduce.StageOf(read)
			for number := 1; number <= stepsPerRound; number++ {
				ranks = step(number, ranks)
				if number%stepsPerCheckpoint == 0 {
					ranks.Checkpoint()
				}
			}
			return ranks.To(mapreduce.Output[string, page]{}), nil
		}
	},
}

func main() {
	launcher := mapreduce.Register(round)
	if len(os.Args) < 3 {
		log.Fatal("usage: pagerank LINKS DIR [FLAGS]")
	}
	input, dir, flags := os.Args[1], os.Args[2], os.Args[3:]
	for number := 1; number <= maxRounds; number++ {
		output := fmt.Sprint(dir, "/round-", number)
		moving, err := run(context.Background(), launcher, mapreduce.Options{
			Inputs: []string{input}, Output: output, Args: slices.Concat(flags, []string{fmt.Sprint("--resume=", number > 1)}),
		})
		if err != nil {
			log.Fatal(err)
		}
		input = output
		if moving == 0 {
			fmt.Println(output)
			return
		}
	}
	log.Fatalf("the ranks have not settled after %d rounds", maxRounds)
}

// run returns how many ranks the round's last step has moved.
func run(ctx context.Context, launcher *mapreduce.Launcher, options mapreduce.Options) (_ int64, err error) {
	handle, err := launcher.Submit(ctx, options)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, handle.Close()) }()
	if err := handle.Wait(ctx); err != nil {
		return 0, err
	}
	counters, err := handle.Counters(ctx)
	return counters[counterGroup][unsettled], err
}
