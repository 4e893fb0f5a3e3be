import java.net.URI;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.yarn.api.records.ApplicationSubmissionContext;
import org.apache.hadoop.yarn.api.records.ContainerLaunchContext;
import org.apache.hadoop.yarn.api.records.LocalResource;
import org.apache.hadoop.yarn.api.records.LocalResourceType;
import org.apache.hadoop.yarn.api.records.LocalResourceVisibility;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.URL;
import org.apache.hadoop.yarn.client.api.YarnClient;
import org.apache.hadoop.yarn.conf.YarnConfiguration;

/** Submits a command as a master, with one file named "resource": COMMAND URL SIZE MODIFIED [NAME=VALUE]... */
public class Submit {
  public static void main(String[] args) throws Exception {
    LocalResource file = LocalResource.newInstance(URL.fromURI(new URI(args[1])), LocalResourceType.FILE,
        LocalResourceVisibility.PRIVATE, Long.parseLong(args[2]), Long.parseLong(args[3]));
    Map<String, String> environment = new HashMap<>();
    for (int i = 4; i < args.length; i++) {
      String[] variable = args[i].split("=", 2);
      environment.put(variable[0], variable[1]);
    }
    try (YarnClient client = YarnClient.createYarnClient()) {
      client.init(new YarnConfiguration());
      client.start();
      ApplicationSubmissionContext application = client.createApplication().getApplicationSubmissionContext();
      application.setMaxAppAttempts(1);
      application.setResource(Resource.newInstance(128, 1));
      application.setAMContainerSpec(
          ContainerLaunchContext.newInstance(Map.of("resource", file), environment, List.of(args[0]), null, null, null));
      client.submitApplication(application);
    }
  }
}
