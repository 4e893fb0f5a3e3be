import java.util.BitSet;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.IntStream;
import org.apache.storm.Config;
import org.apache.storm.StormSubmitter;
import org.apache.storm.spout.SpoutOutputCollector;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.topology.BasicOutputCollector;
import org.apache.storm.topology.OutputFieldsDeclarer;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.topology.base.BaseBasicBolt;
import org.apache.storm.topology.base.BaseRichSpout;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Tuple;
import org.apache.storm.tuple.Values;
import org.slf4j.LoggerFactory;

/**
 * A topology that counts the primes up to 1000 again every second, and logs each count. Its argument
 * is the number of workers.
 */
public class Primes {
    static final int LIMIT = 1000;

    public static void main(String[] args) throws Exception {
        int workers = Integer.parseInt(args[0]);
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("numbers", new Numbers());
        builder.setBolt("test", new Test(), workers).fieldsGrouping("numbers", new Fields("number"));
        builder.setBolt("count", new Count(), workers).fieldsGrouping("test", new Fields("round"));
        Config config = new Config();
        config.setNumWorkers(workers);
        config.setMaxSpoutPending(LIMIT);
        config.setMessageTimeoutSecs(10);
        StormSubmitter.submitTopology("primes", config, builder.createTopology());
    }

    /** Emits rounds of all the numbers, each named by the second in which it began, and repeats what is lost. */
    static class Numbers extends BaseRichSpout {
        private transient SpoutOutputCollector collector;
        private long round;
        private int last = LIMIT;

        @Override
        public void open(Map<String, Object> config, TopologyContext context, SpoutOutputCollector collector) {
            this.collector = collector;
        }

        @Override
        public void nextTuple() {
            long now = System.currentTimeMillis() / 1000;
            if (last == LIMIT && now > round) {
                round = now;
                last = 0;
            }
            if (last < LIMIT) {
                last++;
                emit(new Values(round, last));
            }
        }

        @Override
        public void fail(Object id) {
            emit((Values) id);
        }

        private void emit(List<Object> values) {
            collector.emit(values, values);
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declarer.declare(new Fields("round", "number"));
        }
    }

    static class Test extends BaseBasicBolt {
        @Override
        public void execute(Tuple tuple, BasicOutputCollector collector) {
            int number = tuple.getIntegerByField("number");
            boolean prime = number > 1 && IntStream.range(2, number).noneMatch(divisor -> number % divisor == 0);
            collector.emit(new Values(tuple.getLongByField("round"), number, prime));
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declarer.declare(new Fields("round", "number", "prime"));
        }
    }

    /** Logs a round once all its numbers have come, however often. A round that a dead worker had begun is lost. */
    static class Count extends BaseBasicBolt {
        private record Round(BitSet seen, BitSet primes) {}

        private final TreeMap<Long, Round> rounds = new TreeMap<>();

        @Override
        public void execute(Tuple tuple, BasicOutputCollector collector) {
            long name = tuple.getLongByField("round");
            int number = tuple.getIntegerByField("number");
            rounds.headMap(name - 3600).clear();
            Round round = rounds.computeIfAbsent(name, key -> new Round(new BitSet(), new BitSet()));
            round.seen().set(number);
            round.primes().set(number, tuple.getBooleanByField("prime"));
            if (round.seen().cardinality() == LIMIT) {
                LoggerFactory.getLogger(Primes.class).info("round {} has {} primes", name, round.primes().cardinality());
                rounds.remove(name);
            }
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {}
    }
}
