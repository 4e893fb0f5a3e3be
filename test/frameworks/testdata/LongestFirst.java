import java.io.DataInput;
import java.io.DataOutput;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.List;
import java.util.StringTokenizer;
import org.apache.hadoop.conf.Configured;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.WritableComparable;
import org.apache.hadoop.io.WritableComparator;
import org.apache.hadoop.mapred.FileInputFormat;
import org.apache.hadoop.mapred.FileOutputFormat;
import org.apache.hadoop.mapred.JobClient;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.MapReduceBase;
import org.apache.hadoop.mapred.Mapper;
import org.apache.hadoop.mapred.OutputCollector;
import org.apache.hadoop.mapred.Reporter;
import org.apache.hadoop.mapred.lib.LongSumReducer;
import org.apache.hadoop.util.Tool;
import org.apache.hadoop.util.ToolRunner;

/** Counts, with the old API, the words that are not in the cached file stop.txt, and lists the longest first. */
public class LongestFirst extends Configured implements Tool {
  public static class Word implements WritableComparable<Word> {
    String text;

    @Override
    public void write(DataOutput out) throws IOException {
      out.writeUTF(text);
    }

    @Override
    public void readFields(DataInput in) throws IOException {
      text = in.readUTF();
    }

    @Override
    public int compareTo(Word other) {
      return text.compareTo(other.text);
    }

    @Override
    public int hashCode() {
      return text.hashCode();
    }

    @Override
    public String toString() {
      return text;
    }
  }

  public static class ByLength extends WritableComparator {
    public ByLength() {
      super(Word.class, true);
    }

    @Override
    @SuppressWarnings("rawtypes")
    public int compare(WritableComparable a, WritableComparable b) {
      int longer = b.toString().length() - a.toString().length();
      return longer != 0 ? longer : ((Word) a).compareTo((Word) b);
    }
  }

  public static class Words extends MapReduceBase implements Mapper<LongWritable, Text, Word, LongWritable> {
    private List<String> stopWords;

    @Override
    public void configure(JobConf job) {
      try {
        stopWords = Files.readAllLines(Paths.get("stop.txt"));
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }

    @Override
    public void map(LongWritable offset, Text line, OutputCollector<Word, LongWritable> out, Reporter reporter) throws IOException {
      Word word = new Word();
      for (StringTokenizer words = new StringTokenizer(line.toString()); words.hasMoreTokens(); ) {
        word.text = words.nextToken();
        if (!stopWords.contains(word.text)) {
          out.collect(word, new LongWritable(1));
        }
      }
    }
  }

  @Override
  public int run(String[] args) throws IOException {
    JobConf job = new JobConf(getConf(), LongestFirst.class);
    job.setMapperClass(Words.class);
    job.setCombinerClass(LongSumReducer.class);
    job.setReducerClass(LongSumReducer.class);
    job.setOutputKeyClass(Word.class);
    job.setOutputValueClass(LongWritable.class);
    job.setOutputKeyComparatorClass(ByLength.class);
    FileInputFormat.setInputPaths(job, new Path(args[0]));
    FileOutputFormat.setOutputPath(job, new Path(args[1]));
    JobClient.runJob(job);
    return 0;
  }

  public static void main(String[] args) throws Exception {
    System.exit(ToolRunner.run(new LongestFirst(), args));
  }
}
