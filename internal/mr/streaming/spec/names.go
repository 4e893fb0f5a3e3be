package spec

// Properties that other packages name.
const (
	// DefaultFS is the store in which plain data paths lie.
	DefaultFS = "fs.defaultFS"
	// Reducers is the number of reduce tasks.
	Reducers = "mapreduce.job.reduces"
	// JobName is the job's name.
	JobName = "mapreduce.job.name"
	// User is the name of the submitting user.
	User = "mapreduce.job.user.name"
	// PartitionFile holds the split points of a total order.
	PartitionFile = "mapreduce.totalorderpartitioner.path"
	// TrailingSeparator, if false, drops the separator before an empty value.
	TrailingSeparator = "heddle.output.trailing.separator"
)

const (
	mapperCommand      = "stream.map.streamprocessor"
	combinerCommand    = "stream.combine.streamprocessor"
	reducerCommand     = "stream.reduce.streamprocessor"
	recordReaderClass  = "stream.recordreader.class"
	inputFormatClass   = "mapred.input.format.class"
	outputFormatClass  = "mapred.output.format.class"
	partitionerClass   = "mapred.partitioner.class"
	lazyOutput         = "mapreduce.output.lazyoutputformat"
	trailingLegs       = "mapred.outputformat.numOfTrailingLegs"
	partitionerOptions = "mapreduce.partition.keypartitioner.options"
	partitionFields    = "num.key.fields.for.partition"
	framework          = "mapreduce.framework.name"
)

// renamed pairs old names with the current ones.
var renamed = []struct{ old, current string }{
	{"fs.default.name", DefaultFS},
	{"io.sort.factor", "mapreduce.task.io.sort.factor"},
	{"io.sort.mb", "mapreduce.task.io.sort.mb"},
	{"io.sort.spill.percent", "mapreduce.map.sort.spill.percent"},
	{"job.local.dir", "mapreduce.job.local.dir"},
	{"key.value.separator.in.input.line", "mapreduce.input.keyvaluelinerecordreader.key.value.separator"},
	{"map.input.file", "mapreduce.map.input.file"},
	{"map.input.length", "mapreduce.map.input.length"},
	{"map.input.start", "mapreduce.map.input.start"},
	{"map.output.key.field.separator", "mapreduce.map.output.key.field.separator"},
	{"mapred.cache.archives", "mapreduce.job.cache.archives"},
	{"mapred.cache.files", "mapreduce.job.cache.files"},
	{"mapred.compress.map.output", "mapreduce.map.output.compress"},
	{"mapred.input.dir", "mapreduce.input.fileinputformat.inputdir"},
	{"mapred.input.dir.recursive", "mapreduce.input.fileinputformat.input.dir.recursive"},
	{"mapred.input.pathFilter.class", "mapreduce.input.pathFilter.class"},
	{"mapred.job.id", "mapreduce.job.id"},
	{"mapred.job.map.memory.mb", "mapreduce.map.memory.mb"},
	{"mapred.job.name", JobName},
	{"mapred.job.priority", "mapreduce.job.priority"},
	{"mapred.job.queue.name", "mapreduce.job.queuename"},
	{"mapred.job.reduce.memory.mb", "mapreduce.reduce.memory.mb"},
	{"mapred.line.input.format.linespermap", "mapreduce.input.lineinputformat.linespermap"},
	{"mapred.linerecordreader.maxlength", "mapreduce.input.linerecordreader.line.maxlength"},
	{"mapred.map.child.env", "mapreduce.map.env"},
	{"mapred.map.max.attempts", "mapreduce.map.maxattempts"},
	{"mapred.map.output.compression.codec", "mapreduce.map.output.compress.codec"},
	{"mapred.map.tasks", "mapreduce.job.maps"},
	{"mapred.map.tasks.speculative.execution", "mapreduce.map.speculative"},
	{"mapred.mapoutput.key.class", "mapreduce.map.output.key.class"},
	{"mapred.mapoutput.value.class", "mapreduce.map.output.value.class"},
	{"mapred.max.map.failures.percent", "mapreduce.map.failures.maxpercent"},
	{"mapred.max.reduce.failures.percent", "mapreduce.reduce.failures.maxpercent"},
	{"mapred.max.split.size", "mapreduce.input.fileinputformat.split.maxsize"},
	{"mapred.max.tracker.failures", "mapreduce.job.maxtaskfailures.per.tracker"},
	{"mapred.min.split.size", "mapreduce.input.fileinputformat.split.minsize"},
	{"mapred.output.compress", "mapreduce.output.fileoutputformat.compress"},
	{"mapred.output.compression.codec", "mapreduce.output.fileoutputformat.compress.codec"},
	{"mapred.output.compression.type", "mapreduce.output.fileoutputformat.compress.type"},
	{"mapred.output.dir", "mapreduce.output.fileoutputformat.outputdir"},
	{"mapred.output.key.class", "mapreduce.job.output.key.class"},
	{"mapred.output.key.comparator.class", "mapreduce.job.output.key.comparator.class"},
	{"mapred.output.value.class", "mapreduce.job.output.value.class"},
	{"mapred.output.value.groupfn.class", "mapreduce.job.output.group.comparator.class"},
	{"mapred.reduce.child.env", "mapreduce.reduce.env"},
	{"mapred.reduce.max.attempts", "mapreduce.reduce.maxattempts"},
	{"mapred.reduce.parallel.copies", "mapreduce.reduce.shuffle.parallelcopies"},
	{"mapred.reduce.slowstart.completed.maps", "mapreduce.job.reduce.slowstart.completedmaps"},
	{"mapred.reduce.tasks", Reducers},
	{"mapred.reduce.tasks.speculative.execution", "mapreduce.reduce.speculative"},
	{"mapred.skip.map.max.skip.records", "mapreduce.map.skip.maxrecords"},
	{"mapred.skip.reduce.max.skip.groups", "mapreduce.reduce.skip.maxgroups"},
	{"mapred.task.id", "mapreduce.task.attempt.id"},
	{"mapred.task.is.map", "mapreduce.task.ismap"},
	{"mapred.task.partition", "mapreduce.task.partition"},
	{"mapred.task.timeout", "mapreduce.task.timeout"},
	{"mapred.text.key.comparator.options", "mapreduce.partition.keycomparator.options"},
	{"mapred.text.key.partitioner.options", "mapreduce.partition.keypartitioner.options"},
	{"mapred.textoutputformat.separator", "mapreduce.output.textoutputformat.separator"},
	{"mapred.tip.id", "mapreduce.task.id"},
	{"mapred.work.output.dir", "mapreduce.task.output.dir"},
	{"min.num.spills.for.combine", "mapreduce.map.combine.minspills"},
	{"total.order.partitioner.natural.order", "mapreduce.totalorderpartitioner.naturalorder"},
	{"total.order.partitioner.path", PartitionFile},
	{"user.name", User},
}
