import java.io.IOException;
import org.apache.storm.security.auth.digest.DigestSaslTransportPlugin;
import org.apache.storm.thrift.transport.TTransport;
import org.apache.storm.thrift.transport.TTransportException;

/**
 * Storm's login by a shared secret, made to work between hosts. Storm's servers all call themselves
 * "localhost" in it, and refuse a client that calls them anything else.
 */
public class DigestTransport extends DigestSaslTransportPlugin {
    @Override
    public TTransport connect(TTransport transport, String serverHost, String asUser) throws TTransportException, IOException {
        return super.connect(transport, "localhost", asUser);
    }
}
