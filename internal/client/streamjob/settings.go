package streamjob

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/heddle/heddle/internal/client/mrjob"
	"github.com/heddle/heddle/internal/hadoop/conf"
	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/internal/mr/streaming/spec"
)

// A job is a command line together with the configuration files behind it.
type job struct {
	*spec.Spec
	args *spec.Args
	// own holds the properties that came with this job and not from the site.
	own spec.Properties
	// stages are what runs. In a pipeline, Spec holds only what they share.
	stages []spec.Stage
	named  []*mrpb.NamedInput
}

// newJob lays -D and the options over the -conf files, and those over
// mapred-site.xml.
func newJob(args *spec.Args, options *mrjob.Options) (*job, error) {
	site, own, err := readFiles(args.ConfFiles)
	if err != nil {
		return nil, err
	}
	maps.Copy(own, args.Properties)
	own.SetAll(options.Properties)
	if options.Reducers != nil {
		own[spec.Reducers] = strconv.Itoa(int(*options.Reducers))
	}
	site[spec.User] = conf.User(os.Getenv)
	maps.Copy(site, own)

	j := &job{Spec: spec.New(site), args: args, own: own, stages: []spec.Stage{spec.Job(site, args.Env)}}
	j.Warnings = slices.Concat(args.Warnings, j.Warnings)
	j.Refusals = slices.Concat(args.Refusals, j.Refusals)
	return j, nil
}

func readFiles(confFiles []string) (site, own spec.Properties, err error) {
	// The core file only serves references: it may hold secrets that no task needs.
	all, err := conf.Load(os.Getenv, conf.Core, conf.Mapred)
	if err != nil {
		return nil, nil, err
	}
	mapred, err := conf.Load(os.Getenv, conf.Mapred)
	if err != nil {
		return nil, nil, err
	}
	added := conf.New(os.Getenv)
	for _, name := range confFiles {
		for _, config := range []*conf.Config{added, all} {
			if err := config.AddFile(name); err != nil {
				return nil, nil, fmt.Errorf("-conf: %w", err)
			}
		}
	}
	pick := func(from *conf.Config) spec.Properties {
		values, props := map[string]string{}, spec.Properties{}
		for _, name := range from.Names() {
			values[name], _ = all.Lookup(name)
		}
		props.SetAll(values)
		return props
	}
	return pick(mapred), pick(added), nil
}

// forHeddle returns those of the job's own properties that the stores and the
// ApplicationMaster read.
func (j *job) forHeddle() map[string]string {
	values := map[string]string{}
	for name := range j.own {
		if family, _, _ := strings.Cut(name, "."); slices.Contains([]string{"fs", "dfs", "hadoop", "ipc", "heddle"}, family) {
			values[name] = j.Properties.Get(name)
		}
	}
	return values
}

// forReport adds the job's other properties as they were given, for its page to show.
func (j *job) forReport() map[string]string {
	values := map[string]string{}
	for name, value := range j.own {
		values[strings.ToValidUTF8(name, "?")] = strings.ToValidUTF8(value, "?")
	}
	maps.Copy(values, j.forHeddle())
	return values
}

// ignored returns the settings without effect, the job's and the site's apart.
func (j *job) ignored() (own, site []string) {
	for _, name := range j.Ignored {
		if _, ok := j.own[name]; ok {
			own = append(own, name)
		} else {
			site = append(site, name)
		}
	}
	return own, site
}

// warnings leaves out the site's settings, which a job's author cannot change.
func (j *job) warnings() []string {
	own, _ := j.ignored()
	if len(own) == 0 {
		return j.Warnings
	}
	return append(slices.Clone(j.Warnings), "these settings have no effect: "+strings.Join(own, ", "))
}
