import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FsShell;
import org.apache.hadoop.util.ToolRunner;

/** Runs each line of a file as a "hadoop fs" command, all in one JVM. */
public class Commands {
  public static void main(String[] args) throws Exception {
    for (String line : Files.readAllLines(Path.of(args[0]))) {
      System.out.println("$ " + line);
      int code = ToolRunner.run(new Configuration(), new FsShell(), line.split(" "));
      System.out.println("exit " + (code & 255));
    }
  }
}
