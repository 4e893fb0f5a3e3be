import java.util.Arrays;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.QueueMetrics;
import org.apache.hadoop.yarn.sls.SLSRunner;

/**
 * Runs YARN's scheduler load simulator, and says when its grants pass each of
 * some counts. The simulator's own metrics would slow the scheduler down.
 */
public class Simulate {
  public static void main(String[] args) throws Exception {
    // The simulator's other threads would keep a failed run alive.
    Thread.currentThread().setUncaughtExceptionHandler((thread, failure) -> {
      failure.printStackTrace();
      Runtime.getRuntime().halt(1);
    });
    SLSRunner.main(Arrays.copyOfRange(args, 1, args.length));
    QueueMetrics root = QueueMetrics.getQueueMetrics().get("root");
    for (String count : args[0].split(",")) {
      while (root.getAggregateAllocatedContainers() < Long.parseLong(count)) {
        Thread.sleep(10);
      }
      System.out.println("granted " + count + " containers");
    }
  }
}
