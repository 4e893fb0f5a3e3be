//go:build integration

package web

import (
	"bytes"
	"fmt"
	"image/png"
	"regexp"
	"strconv"
	"strings"
)

func followJob(v visit) {
	c := v.c
	// The reducers wait at a gate, so the page must have followed the job to see its end.
	for i := range 12 {
		c.Write(fmt.Sprint("in/", i), strings.Repeat(fmt.Sprintf("key%d\t1\n", i), 2000+i*i*20))
	}
	mapper := c.Write("map.sh",
		fmt.Sprintf("sleep 0.$((4 + $$ %% 6)); mkdir %q 2>/dev/null && { echo '<b>bad</b> record' >&2; exit 3; }; cat", c.Path("failed")))
	reducer := c.Write("reduce.sh", fmt.Sprintf("until [ -e %q ]; do sleep 0.2; done; sleep 1; uniq -c", c.Path("gate")))
	const name = "<script>document.body.remove()</script>"
	id := c.Detach("mr", "streaming", "-input", "in", "-output", "out", "-mapper",
		"sh "+mapper, "-reducer", "sh "+reducer, "-numReduceTasks", "5", "--name", name)
	v.open(v.link(id))
	v.awaitText("#name", name)
	v.awaitText("#timeline", "running")
	following := c.Start("app", "logs", id, "--failed", "-f")
	c.Write("gate", "")
	v.awaitText("h1 .badge", "succeeded")
	v.awaitText("#timeline", "reduce 4, attempt 1")
	v.awaitText("#counters", "Map input records")
	v.inspect("job", "body")
	v.inspect("timeline", "#timeline")
	v.click("#failures a")
	v.awaitText(".log", "<b>bad</b> record")
	v.inspect("logs", "body")
	if logs := following.MustSucceed().Stdout; strings.Count(logs, "exited with status 3") != 1 {
		v.T.Errorf("following the failed containers gave:\n%s", logs)
	}
	v.goTo("/apps?q=script")
	v.awaitText("tbody", name)
}

// followPipeline holds one branch at a gate, while the other ends.
func followPipeline(v visit) {
	c := v.c
	c.Write("hits", "a\t1\nb\t2\n")
	id := c.Detach("mr", "pipeline", c.Write("report.yaml", fmt.Sprintf(`
output: report
stages:
  - {name: hits, input: hits, reducer: uniq, reducers: 2, checkpoint: true}
  - {name: total, from: hits}
  - {name: named, input: hits, from: hits, reducer: "sh -c 'until [ -e %s ]; do sleep 0.2; done; cat'"}
  - {name: top, from: [named, total]}
`, c.Path("pipeline-gate"))))
	v.goTo("/apps/" + id)
	v.awaitText("#graph .running", "named/reduce")
	v.awaitText("#graph g.succeeded:nth-of-type(3)", "total/reduce")
	v.awaitText("#graph", "2 of 2 · checkpoint")
	v.inspect("pipeline-job", "body")
	v.inspect("pipeline", "#graph")
	c.Write("pipeline-gate", "")
	v.awaitText("#graph g.succeeded:last-of-type", "top/reduce")
}

// showSkew has a key with 70% of the records, which compress to fewer bytes than the others do.
func showSkew(v visit) {
	var records strings.Builder
	records.WriteString(strings.Repeat("hot\t1\n", 14_000))
	for i := range uint64(6000) {
		fmt.Fprintf(&records, "%x\t%x\n", i*0x9e3779b97f4a7c15, i*0xc2b2ae3d27d4eb4f)
	}
	v.c.Write("skewed", records.String())
	start := func(output, reducer string) {
		v.goTo("/apps/" + v.c.Detach("mr", "streaming", "-input", "skewed", "-output", output, "-mapper", "cat", "-reducer", reducer,
			"-numReduceTasks", "4"))
	}
	start("unskewed", "cat")
	v.awaitText(".diagnosis", "Skewed key")
	named := regexp.MustCompile(`(reduce \d) read (15)(\d{3}) of 20000`).FindStringSubmatch(v.text(".diagnosis"))
	if named == nil {
		v.T.Fatalf("the diagnosis is %q", v.text(".diagnosis"))
	}
	largest := fmt.Sprintf("largest %s,%s records (%s)", named[2], named[3], named[1])
	v.awaitText("#skew", largest)
	v.require(`parseFloat(document.querySelector("#skew .card:last-child rect:nth-child(2)").getAttribute("height")) < 15`)

	start("never-unskewed", "sleep 600")
	v.awaitText("#skew", largest)
	v.click("#kill")
	v.awaitText("h1 .badge", "killed")
	v.call("POST", "/refresh", map[string]any{}, nil)
	v.awaitText("#skew", largest)
}

// showTasks runs eight maps: three fail for good, and two are slow once they have read their input.
func showTasks(v visit) {
	c := v.c
	for i, kind := range strings.Fields("good bad good bad good bad slow slow") {
		c.Write(fmt.Sprintf("mixed/%d-%s", i, kind), kind+"\n")
	}
	mapper := c.Write("mixed.sh", fmt.Sprintf(`kind=$(cat)
echo "reporter:counter:A group of counters with a name too long for a phone's screen to hold,Rejected,0" >&2
[ $kind = bad ] && exit 3
[ $kind = slow ] && { echo "reporter:status:at the gate" >&2; until [ -e %q ]; do sleep 0.2; done; }
echo $kind`, c.Path("mixed-gate")))
	id := c.Detach("mr", "streaming", "-D", "mapreduce.map.failures.maxpercent=50", "-D", "mapreduce.map.maxattempts=2",
		"-D", "mapreduce.map.speculative=false", "-input", "mixed", "-output", "unmixed", "-mapper", "sh "+mapper, "-numReduceTasks", "0")
	v.goTo("/apps/" + id)
	v.awaitText("#stages", "6 of 8 tasks done, 3 of them failed, 2 attempts running")
	v.await(`document.querySelectorAll("#statuses .running").length == 2`)
	v.awaitText("#statuses", "at the gate")
	v.awaitText("#stages", "97%6 failed attempts")
	if status := c.MustRun("app", "status", id).Stdout; !regexp.MustCompile(`Progress +97%`).MatchString(status) {
		v.T.Errorf("the status is:\n%s", status)
	}
	v.inspect("running", "body")

	c.Write("mixed-gate", "")
	v.awaitText("h1 .badge", "succeeded")
	v.awaitText("#stages", "100%")
	v.awaitText("#counters", "Rejected0")
	v.awaitText("#settings", "mapreduce.map.failures.maxpercent50")
	status := c.MustRun("app", "status", id).Stdout
	for _, name := range []string{"mixed/1-bad", "mixed/3-bad", "mixed/5-bad"} {
		v.awaitText("#failed-tasks", name)
		if !regexp.MustCompile(`map \d: \S+/` + name).MatchString(status) {
			v.T.Errorf("%s is not in the status:\n%s", name, status)
		}
	}
	v.inspect("tolerated", "body")
	task := v.text("#failed-tasks a")
	v.awaitText("#timeline", task+", attempt 2, on node-")
	v.click("#failed-tasks a")
	v.awaitText(".log", task+", attempt 2, failed")
}

func showTraceback(v visit) {
	v.c.Write("one", "line\n")
	mapper := v.c.Write("crash.sh", `echo 'Traceback (most recent call last):' >&2
for i in $(seq 40); do printf '  File "map.py", line %d, in parse\n    return parse(record[1:])\n' $i >&2; done
echo 'KeyError: the cause' >&2; exit 1`)
	v.goTo("/apps/" + v.c.Detach("mr", "streaming", "-D", "mapreduce.map.maxattempts=1", "-input", "one", "-output", "crashed",
		"-mapper", "sh "+mapper, "--name=crash"))
	v.awaitText("#diagnostics pre", "KeyError: the cause")
	v.require(`getComputedStyle(document.querySelector("#diagnostics pre")).fontFamily.includes("monospace")`)
	v.require(`((text, box) => text.height > box.height && box.height < 300 && Math.abs(text.bottom - box.bottom) < 2)(
		...["pre", ".trace"].map((part) => document.querySelector("#diagnostics " + part).getBoundingClientRect()))`)
	v.inspect("failed", "body")
	v.goTo("/apps?state=FAILED")
	v.awaitText("tbody", "crash")
	v.require(`document.querySelector("[name=state]").value == "failed" && !document.querySelector("tbody .badge:not(.failed)")`)
}

func drawManyTasks(v visit) {
	v.c.Write("words", strings.Repeat(strings.Repeat("w", 99)+"\n", 2000))
	v.goTo("/apps/" + v.c.Detach("mr", "wordcount", "--split-size=100B", "--reducers=1", "words", "counts"))
	v.awaitText("#stages", "2000 of 2000 tasks done")
	v.awaitText("h1 .badge", "succeeded")
	v.await(`document.querySelectorAll("#timeline svg a").length > 2000`)
	v.inspect("many", "#timeline")
	v.resize(phone)
	picture, err := png.Decode(bytes.NewReader(v.picture("#timeline .lanes")))
	must(v.T, err)
	coloured, size := 0, picture.Bounds().Size()
	for i := range size.X * size.Y {
		if r, g, b, _ := picture.At(i%size.X, i/size.X).RGBA(); max(r, g, b)-min(r, g, b) > 0x4000 {
			coloured++
		}
	}
	covered, err := strconv.Atoi(v.run(`const columns = new Map();
		for (const bar of document.querySelectorAll("#timeline .lanes rect")) {
			const box = bar.getBoundingClientRect();
			columns.set(Math.floor(box.x) + " " + Math.round(box.y), bar.getBBox().height);
		}
		return String(columns.values().reduce((sum, height) => sum + height))`))
	must(v.T, err)
	v.T.Logf("bars start in %d pixels, and %d are coloured", covered, coloured)
	if coloured < covered/3 {
		v.T.Error("the bars cannot be seen")
	}
}
