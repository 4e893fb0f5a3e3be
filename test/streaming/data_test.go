//go:build integration

package streaming_test

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/dsnet/compress/bzip2"
)

// sampleFiles returns the inputs and scripts of the compared jobs. Files that
// one job reads together differ in size, since Hadoop numbers equal splits in
// the order of the disk's directory.
func sampleFiles() map[string]string {
	rng := rand.New(rand.NewPCG(4, 40))
	pick := func(from string) string { all := strings.Fields(from); return all[rng.IntN(len(all))] }
	word := func() string {
		return pick("warp weft loom heddle reed shed Shuttle dale yarn twill satin éclat naïve 日本語 ткань a ab abc") + pick("s ed ing 1 22 _ . é")
	}
	lines := func(n int, line func(i int) string) string {
		var b strings.Builder
		for i := range n {
			b.WriteString(line(i) + "\n")
		}
		return b.String()
	}
	sentence := func(int) string {
		words := make([]string, rng.IntN(9))
		for i := range words {
			words[i] = word()
		}
		return strings.Join(words, " ")
	}
	// The third field is unique, so orders that end in it have no ties.
	table := lines(600, func(i int) string {
		return fmt.Sprintf("%s\t%s\t%d\t%.2f", pick("ann bob cy dee ève"), pick("oslo rome lima kyiv"), i*389%601-300, rng.NormFloat64()*50)
	})
	files := map[string]string{
		"words.txt":  lines(2000, sentence),
		"large.txt":  lines(100_000, sentence),
		"table.tsv":  table,
		"table.csv":  strings.ReplaceAll(table, "\t", ","),
		"colons.txt": strings.ReplaceAll(table, "\t", "::"),
		"dotted.txt": lines(300, func(i int) string {
			return fmt.Sprintf("%d.%d.%d.%d", rng.IntN(3)+9, rng.IntN(12), i*7%300, rng.IntN(3))
		}),
		"messy.txt": "\xef\xbb\xbfmark\r\nlone\rreturn\n\n\tleading\ntrailing\t\n\t\n\xff\xfe " +
			"bad\t\xc3\nnul\x00byte\ntwo\t\ttabs\n \n\r\r\nunended",
		"bytes.txt": lines(3000, func(i int) string {
			edge := func() byte { return "a\x80\x8f\x90\x9f\xa0\xbf\xc0\xc2\xe0\xe1\xed\xf0\xf1\xf4\xf5"[rng.IntN(16)] }
			return fmt.Sprintf("%d%s\tv", i, []byte{edge(), edge(), edge(), edge()})
		}),
		"stanzas":   lines(60, func(i int) string { return fmt.Sprintf("verse %d\n%s.\n%%%%", i, sentence(i)) }),
		"numbers":   "10\n9\n-1\n-10\n0.5\n-0.25\n1000000000000000000000\n007\n7\n12.125\nabc\n.75\n",
		"tiny.txt":  "a\nb",
		"empty.txt": "",
		"words.gz":  gzipped(lines(300, sentence)) + gzipped(lines(200, sentence)),

		"many/_SUCCESS": "hidden\n", "many/.hidden": "hidden\n",
		"tree/top": "top\n", "tree/a/mid": "the middle\n", "tree/a/b/low": "the very bottom\n",

		"lookup.txt": "oslo\tNO\nrome\tIT\nlima\tPE\nkyiv\tUA\n",
		"tools.tgz":  tarball(entry{"data/greeting", 0o644, "hello\n"}, entry{"bin/shout", 0o755, "#!/bin/sh\ntr a-z A-Z\n"}),
		"job.xml":    "<configuration><property><name>mapred.reduce.tasks</name><value>3</value></property></configuration>",
		"split.awk":  `{ for (i = 1; i <= NF; i++) print $i "\t1" }`,
		"sum.awk": `BEGIN { FS = "\t" } NR > 1 && $1 != key { print key "\t" n; n ` +
			`= 0 } { key = $1 ""; n += $2 } END { if (NR) print key "\t" n }`,
		"join.sh":    "#!/bin/sh\nexec awk -F'\\t' 'NR == FNR { code[$1] = $2; next } { print $3, code[$2] }' countries -\n",
		"report.awk": `{ print "reporter:counter:Seen," $2 ",2" > "/dev/stderr"; print "reporter:status:at " NR > "/dev/stderr"; print $3 }`,
		"stats.awk": `{ print "LongValueSum:sum " $1 "\t" $3; print "LongValueMax:max " $1 "\t" $3; print "longvaluemin:min " $1 "\t" $3
			print "DoubleValueSum:quarters " $1 "\t" $3 / 4; print "StringValueMax:last " $1 "\t" $4; print "StringValueMin:first " $1 "\t" $4
			print "UniqValueCount:cities " $1 "\t" $2; print "ValueHistogram:spread " $1 "\t" $2 }`,
	}
	files["WORDS.GZ"] = files["words.gz"]
	files["large.bz2"] = bzipped(files["large.txt"])
	for i := range 6 {
		files[fmt.Sprintf("many/f%d.log", i)] = lines(10*i+3, func(n int) string { return fmt.Sprintf("file %d line %d", i, n) })
	}
	return files
}

// bzipped uses blocks of 100 kB. Writes to a builder do not fail.
func bzipped(text string) string {
	var b strings.Builder
	w, _ := bzip2.NewWriter(&b, &bzip2.WriterConfig{Level: 1})
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return b.String()
}
