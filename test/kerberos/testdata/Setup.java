import java.nio.charset.StandardCharsets;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.AclEntry;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.hdfs.DistributedFileSystem;

/** Makes, as the superuser, the folders and files that the tests start from. */
public class Setup {
  public static void main(String[] users) throws Exception {
    Configuration conf = new Configuration();
    DistributedFileSystem fs = (DistributedFileSystem) FileSystem.get(conf);
    for (String user : users) {
      Path home = new Path("/user", user);
      fs.mkdirs(home);
      fs.setOwner(home, user, user);
      fs.setPermission(home, new FsPermission("700"));
    }

    Path shared = new Path("/shared");
    fs.mkdirs(shared);
    fs.setPermission(shared, new FsPermission("777"));
    fs.modifyAclEntries(shared, AclEntry.parseAclSpec("default:user:grace:rwx,default:other::---", true));
    fs.mkdirs(new Path(shared, "hadoop-dir"));
    fs.create(new Path(shared, "hadoop-file")).close();

    if (conf.get("hadoop.security.key.provider.path") != null) {
      Path zone = new Path("/zone");
      fs.mkdirs(zone);
      fs.setPermission(zone, new FsPermission("777"));
      fs.createEncryptionZone(zone, "zone");
      try (FSDataOutputStream out = fs.create(new Path(zone, "secret"))) {
        out.write("plain text\n".getBytes(StandardCharsets.UTF_8));
      }
      fs.setPermission(new Path(zone, "secret"), new FsPermission("666"));
    }
  }
}
