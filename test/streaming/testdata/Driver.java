import java.io.IOException;
import java.io.PrintWriter;
import java.lang.reflect.Field;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.List;
import java.util.function.IntFunction;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.*;
import org.apache.hadoop.mapred.Counters;
import org.apache.hadoop.mapred.LocalClientProtocolProvider;
import org.apache.hadoop.mapred.LocalJobRunner;
import org.apache.hadoop.mapred.lib.MultipleTextOutputFormat;
import org.apache.hadoop.mapreduce.Cluster;
import org.apache.hadoop.mapreduce.protocol.ClientProtocol;
import org.apache.hadoop.streaming.StreamJob;
import org.apache.hadoop.util.ToolRunner;

/**
 * Runs many streaming jobs on Hadoop's local runner in one JVM. Each argument names a file of
 * NUL-separated words; the job's exit code and counters go to that name plus ".result".
 */
public class Driver {
  public static void main(String[] jobs) throws Exception {
    keepMapCounts();
    Thread.currentThread().setContextClassLoader(Driver.class.getClassLoader());
    for (String job : jobs) {
      if (job.equals("--fixtures")) {
        writeFixtures();
      } else {
        new Job().runFrom(job);
      }
    }
    System.exit(0);
  }

  /** Hadoop's way to its local runner sets mapreduce.job.maps to 1. A cluster leaves it alone. */
  static void keepMapCounts() throws ReflectiveOperationException {
    Field providers = Cluster.class.getDeclaredField("frameworkLoader");
    providers.setAccessible(true);
    providers.set(null, List.of(new LocalClientProtocolProvider() {
      @Override
      public ClientProtocol create(Configuration conf) throws IOException {
        return new LocalJobRunner(conf);
      }
    }));
  }

  static class Job extends StreamJob {
    void runFrom(String file) throws Exception {
      Configuration conf = new Configuration();
      conf.setInt("mapreduce.client.progressmonitor.pollinterval", 10);
      conf.setInt("mapreduce.task.io.sort.mb", 4);
      conf.set("hadoop.tmp.dir", System.getProperty("java.io.tmpdir"));
      conf.set("mapreduce.jobtracker.staging.root.dir", "${hadoop.tmp.dir}/staging");
      System.err.println("=== " + file);
      int code = ToolRunner.run(conf, this, Files.readString(Paths.get(file)).split("\0", -1));
      try (PrintWriter out = new PrintWriter(file + ".result", StandardCharsets.UTF_8)) {
        out.println(code);
        if (code == 0) {
          for (Counters.Group group : running_.getCounters()) {
            for (Counters.Counter counter : group) {
              out.printf("%s/%s=%d%n", group.getDisplayName(), counter.getDisplayName(), counter.getValue());
            }
          }
        }
      }
    }
  }

  /** Writes the SequenceFiles that no streaming job could. */
  static void writeFixtures() throws IOException {
    write("int-text.seq", 500, i -> new IntWritable(i * 37 % 501 - 250), i -> new Text("line " + i));
    write("long-double.seq", 500, i -> new LongWritable((long) i * i << 20), i -> new DoubleWritable((i - 250) * 1e5 / 7));
    write("vlong-float.seq", 500, i -> new VLongWritable(-1000L * i), i -> new FloatWritable(i / 8f));
    write("null-text.seq", 50, i -> NullWritable.get(), i -> new Text("only " + i));
    write("text-null.seq", 50, i -> new Text("only " + i), i -> NullWritable.get());
    write("text-bytes.seq", 50, i -> new Text("k" + i), i -> new BytesWritable(new byte[] {'v', (byte) (i + 100)}));
    write("split-points.seq", 2, i -> new Text(i == 0 ? "dale" : "loom"), i -> NullWritable.get());
  }

  static void write(String name, int count, IntFunction<Writable> key, IntFunction<Writable> value) throws IOException {
    try (SequenceFile.Writer writer = SequenceFile.createWriter(new Configuration(),
        SequenceFile.Writer.file(new Path(name)),
        SequenceFile.Writer.keyClass(key.apply(0).getClass()),
        SequenceFile.Writer.valueClass(value.apply(0).getClass()))) {
      for (int i = 0; i < count; i++) {
        writer.append(key.apply(i), value.apply(i));
      }
    }
  }
}

/** Folders by key, which Hadoop leaves to a subclass. */
class MultipleTextOutputFormatByKey extends MultipleTextOutputFormat<Text, Text> {
  @Override
  protected String generateFileNameForKeyValue(Text folder, Text line, String part) {
    return new Path(folder.toString(), part).toString();
  }
}

class MultipleValueOutputFormat extends MultipleTextOutputFormatByKey {
  @Override
  protected Text generateActualKey(Text folder, Text line) {
    return null;
  }
}
