import java.util.StringTokenizer;
import org.apache.flink.api.common.RuntimeExecutionMode;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.connector.file.src.FileSource;
import org.apache.flink.connector.file.src.reader.TextLineInputFormat;
import org.apache.flink.core.fs.Path;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.util.Collector;

/** Counts the words in the folder args[0], into the folder args[1]. */
public class FlinkCount {
  @SuppressWarnings("deprecation") // The newer file sink cannot write to every file system.
  public static void main(String[] args) throws Exception {
    StreamExecutionEnvironment flink = StreamExecutionEnvironment.getExecutionEnvironment();
    flink.setRuntimeMode(RuntimeExecutionMode.BATCH);
    FileSource<String> files = FileSource.forRecordStreamFormat(new TextLineInputFormat(), new Path(args[0])).build();
    flink.fromSource(files, WatermarkStrategy.noWatermarks(), "text")
        .flatMap((String line, Collector<Tuple2<String, Long>> out) -> {
          for (StringTokenizer words = new StringTokenizer(line); words.hasMoreTokens(); ) {
            out.collect(Tuple2.of(words.nextToken(), 1L));
          }
        })
        .returns(Types.TUPLE(Types.STRING, Types.LONG))
        .keyBy(count -> count.f0)
        .sum(1)
        .map(count -> count.f0 + "\t" + count.f1)
        .writeAsText(args[1])
        .setParallelism(2);
    flink.execute("word count");
  }
}
