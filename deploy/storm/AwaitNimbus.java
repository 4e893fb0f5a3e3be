import org.apache.storm.utils.NimbusClient;
import org.apache.storm.utils.NimbusLeaderNotFoundException;
import org.apache.storm.utils.Utils;

/** Waits until Nimbus leads. Its port opens before that, and a submission would fail. */
public class AwaitNimbus {
    public static void main(String[] args) throws InterruptedException {
        for (int tries = 1; ; tries++) {
            try {
                NimbusClient.Builder.withConf(Utils.readStormConfig()).build().close();
                return;
            } catch (NimbusLeaderNotFoundException e) {
                if (tries == 60) {
                    throw e;
                }
                Thread.sleep(1000);
            }
        }
    }
}
