import java.io.BufferedReader;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.security.PrivilegedExceptionAction;
import java.util.Arrays;
import java.util.Base64;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.FsShell;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.streaming.StreamJob;
import org.apache.hadoop.util.Tool;
import org.apache.hadoop.util.ToolRunner;

/**
 * Runs Hadoop's commands one after the other, all in one JVM. Each line of stdin has NUL-separated
 * words: the user, the command's stdin, "fs" or "streaming", and the arguments. The answer is a line
 * with the exit code, and the command's stdout and stderr in Base64.
 */
public class Commands {
  public static void main(String[] unused) throws Exception {
    BufferedReader requests = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    PrintStream answers = System.out;
    for (String line; (line = requests.readLine()) != null; ) {
      String[] words = line.split("\0", -1);
      ByteArrayOutputStream out = new ByteArrayOutputStream(), err = new ByteArrayOutputStream();
      System.setIn(new ByteArrayInputStream(words[1].replace("\\n", "\n").getBytes(StandardCharsets.UTF_8)));
      System.setOut(new PrintStream(out, true, StandardCharsets.UTF_8));
      System.setErr(new PrintStream(err, true, StandardCharsets.UTF_8));
      int code = run(words[0], words[2].equals("fs") ? new FsShell() : new StreamJob(), Arrays.copyOfRange(words, 3, words.length));
      Base64.Encoder base64 = Base64.getEncoder();
      answers.printf("{\"Code\": %d, \"Stdout\": \"%s\", \"Stderr\": \"%s\"}%n",
          code & 255, base64.encodeToString(out.toByteArray()), base64.encodeToString(err.toByteArray()));
    }
    System.exit(0);
  }

  /** A new login gets new file systems, which read their settings as those of a new process would. */
  static int run(String name, Tool tool, String[] args) throws Exception {
    Configuration conf = new Configuration();
    conf.setInt("mapreduce.client.progressmonitor.pollinterval", 10);
    conf.setInt("mapreduce.task.io.sort.mb", 4);
    conf.set("mapreduce.jobtracker.staging.root.dir", "${hadoop.tmp.dir}/staging");
    UserGroupInformation user = UserGroupInformation.createRemoteUser(name);
    try {
      return user.doAs((PrivilegedExceptionAction<Integer>) () -> ToolRunner.run(conf, tool, args));
    } catch (Exception uncaught) {
      uncaught.printStackTrace();
      return 1;
    } finally {
      FileSystem.closeAllForUGI(user);
    }
  }
}
