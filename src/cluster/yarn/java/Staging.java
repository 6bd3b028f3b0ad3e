package vonk.yarn;

import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.net.URI;
import java.util.Collections;
import java.util.HashMap;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.io.IOUtils;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.LocalResource;
import org.apache.hadoop.yarn.api.records.LocalResourceType;
import org.apache.hadoop.yarn.api.records.LocalResourceVisibility;
import org.apache.hadoop.yarn.api.records.URL;

/** An application's private folder in HDFS, from which YARN fills its containers. */
final class Staging {
    static final String VARIABLE = "VONK_YARN_STAGING";
    static final String ENVIRONMENT = "vonk-environment";

    final Path folder;
    final FileSystem store;
    final Map<String, LocalResource> resources = new HashMap<>();

    /** On the submitting machine. It makes nothing yet. */
    Staging(Configuration conf, ApplicationId id) throws IOException {
        String chosen = conf.get("vonk.stagingDir", "");
        Path home = chosen.isEmpty()
                ? FileSystem.get(conf).getHomeDirectory()
                : new Path(chosen, UserGroupInformation.getCurrentUser().getShortUserName());
        store = home.getFileSystem(conf);
        folder = store.makeQualified(new Path(home, ".vonkStaging/" + id));
    }

    /** In that container. */
    Staging(Configuration conf) throws IOException {
        folder = new Path(URI.create(System.getenv(VARIABLE)));
        store = folder.getFileSystem(conf);
    }

    /** Closes `content`. */
    void add(String name, InputStream content) throws IOException {
        if (resources.isEmpty()) FileSystem.mkdirs(store, folder, new FsPermission("700"));
        Path path = new Path(folder, name);
        IOUtils.copyBytes(content, store.create(path), 1 << 16, true);
        resources.put(name, describe(path));
    }

    /** `source` is a local path or a URL. */
    void addFile(String name, String source) throws IOException {
        if (!source.contains("://")) {
            add(name, new FileInputStream(source));
        } else {
            Path path = new Path(source);
            add(name, path.getFileSystem(store.getConf()).open(path));
        }
    }

    /** What an executor's container gets: the archived environment, if there is one. */
    Map<String, LocalResource> forExecutors() throws IOException {
        Path path = new Path(folder, ENVIRONMENT);
        return store.exists(path) ? Collections.singletonMap(ENVIRONMENT, describe(path)) : null;
    }

    private LocalResource describe(Path path) throws IOException {
        FileStatus status = store.getFileStatus(path);
        return LocalResource.newInstance(URL.fromPath(status.getPath()), LocalResourceType.FILE,
                LocalResourceVisibility.APPLICATION, status.getLen(), status.getModificationTime());
    }

    void remove() throws IOException {
        store.delete(folder, true);
    }
}
