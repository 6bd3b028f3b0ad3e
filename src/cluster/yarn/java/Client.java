package vonk.yarn;

import java.io.File;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.security.token.Token;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.ApplicationReport;
import org.apache.hadoop.yarn.api.records.ApplicationSubmissionContext;
import org.apache.hadoop.yarn.api.records.ContainerLaunchContext;
import org.apache.hadoop.yarn.api.records.FinalApplicationStatus;
import org.apache.hadoop.yarn.api.records.LocalResource;
import org.apache.hadoop.yarn.api.records.LocalResourceType;
import org.apache.hadoop.yarn.api.records.LocalResourceVisibility;
import org.apache.hadoop.yarn.api.records.Priority;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.URL;
import org.apache.hadoop.yarn.api.records.YarnApplicationAttemptState;
import org.apache.hadoop.yarn.client.api.YarnClient;
import org.apache.hadoop.yarn.client.util.YarnClientUtils;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.exceptions.YarnException;

/** Submits, watches and kills applications. */
final class Client {
    private static final int POLL_MS = 500;

    private final YarnConfiguration conf;
    private final Link link;
    private final YarnClient yarn = YarnClient.createYarnClient();

    Client(YarnConfiguration conf, Link link) {
        this.conf = conf;
        this.link = link;
        yarn.init(conf);
        yarn.start();
    }

    /** From a message's name, queue, tags and priority. */
    private ApplicationSubmissionContext describe(String[] message)
            throws IOException, YarnException {
        ApplicationSubmissionContext app =
                yarn.createApplication().getApplicationSubmissionContext();
        app.setApplicationType("VONK");
        app.setApplicationName(message[1]);
        app.setQueue(message[2].isEmpty() ? YarnConfiguration.DEFAULT_QUEUE_NAME : message[2]);
        if (!message[3].isEmpty()) {
            app.setApplicationTags(new HashSet<>(Arrays.asList(message[3].split("\\s*,\\s*"))));
        }
        app.setPriority(Priority.newInstance(Integer.parseInt(message[4])));
        app.setMaxAppAttempts(1);
        return app;
    }

    /** YARN keeps a request waiting for ever if it is above the queue's maximum capacity. */
    private long queueLimitMib(String queue) {
        try {
            long limit = yarn.getQueueInfo(queue).getQueueConfigurations().get("")
                    .getEffectiveMaxCapacity().getMemorySize();
            return limit > 0 ? limit : Long.MAX_VALUE;
        } catch (IOException | YarnException | RuntimeException | LinkageError unknown) {
            return Long.MAX_VALUE; // Only Hadoop 3's capacity scheduler says.
        }
    }

    /** What lets containers use the default file system where they have no Kerberos ticket. */
    private Credentials delegate() throws IOException {
        Credentials credentials = new Credentials();
        if (UserGroupInformation.isSecurityEnabled()) {
            FileSystem.get(conf).addDelegationTokens(
                    YarnClientUtils.getRmPrincipal(conf), credentials);
        }
        return credentials;
    }

    /** Client mode: this process is the ApplicationMaster, beside the driver. */
    void serve(String[] message) throws Exception {
        ApplicationSubmissionContext app = describe(message);
        Credentials credentials = delegate();
        app.setUnmanagedAM(true);
        app.setAMContainerSpec(ApplicationMaster.launchContext(null, null, credentials));
        ApplicationId id = yarn.submitApplication(app);
        try {
            UserGroupInformation.getCurrentUser().addToken(awaitToken(id));
            ApplicationMaster master =
                    new ApplicationMaster(conf, link, id, credentials, queueLimitMib(queueOf(id)));
            master.finish(master.serve(null), "");
        } catch (Exception failure) {
            String reason = Link.explain(failure);
            if (!hasEnded(yarn.getApplicationReport(id))) yarn.killApplication(id, reason);
            // YARN disowns an ApplicationMaster before it reports that the application has ended.
            String outcome = summary(yarn.getApplicationReport(id));
            throw outcome.contains(reason.trim()) ? failure : new YarnException(outcome);
        }
    }

    /** The cluster's placement rules may have overruled the user. */
    private String queueOf(ApplicationId id) throws IOException, YarnException {
        return yarn.getApplicationReport(id).getQueue();
    }

    private Token<?> awaitToken(ApplicationId id) throws Exception {
        for (;; Thread.sleep(50)) {
            ApplicationReport report = yarn.getApplicationReport(id);
            if (hasEnded(report)) throw new YarnException(summary(report));
            if (report.getAMRMToken() != null
                    && yarn.getApplicationAttemptReport(report.getCurrentApplicationAttemptId())
                                    .getYarnApplicationAttemptState()
                            == YarnApplicationAttemptState.LAUNCHED) {
                return yarn.getAMRMToken(id);
            }
        }
    }

    private Path stagingFolder(ApplicationId id) throws IOException {
        String chosen = conf.get("vonk.stagingDir", "");
        Path home = chosen.isEmpty()
                ? FileSystem.get(conf).getHomeDirectory()
                : new Path(chosen, UserGroupInformation.getCurrentUser().getShortUserName());
        return home.getFileSystem(conf).makeQualified(new Path(home, ".vonkStaging/" + id));
    }

    /** Cluster mode: the ApplicationMaster gets a container, and starts the driver there. */
    void submit(String[] message) throws Exception {
        ApplicationSubmissionContext app = describe(message);
        ApplicationId id = app.getApplicationId();
        Path staging = stagingFolder(id);
        app.setResource(
                Resource.newInstance(Long.parseLong(message[6]), Integer.parseInt(message[5])));
        // Without a queue's name, placement rules will choose one.
        long limitMib = message[2].isEmpty() ? Long.MAX_VALUE : queueLimitMib(message[2]);
        long roomMib = limitMib - app.getResource().getMemorySize();
        if (roomMib < 0) {
            throw new YarnException("the driver needs " + app.getResource()
                    + ", but the queue's maximum capacity is " + limitMib + " MiB");
        }
        // A lost node is then made good as often as the cluster allows.
        if (conf.getBoolean("vonk.supervise", false)) app.setMaxAppAttempts(0);
        try {
            ContainerLaunchContext launch = ApplicationMaster.launchContext(
                    "${JAVA_HOME:+$JAVA_HOME/bin/}java -Xmx192m -XX:+UseSerialGC"
                            + " -XX:TieredStopAtLevel=1 " + ApplicationMaster.class.getName(),
                    stage(staging), delegate());
            launch.setEnvironment(environment(staging, roomMib));
            app.setAMContainerSpec(launch);
            yarn.submitApplication(app);
        } catch (Exception failure) {
            removeStaging(id);
            throw failure;
        }
        link.send("say", "", "Submitted as " + id);
        if (message[7].equals("true")) await(id);
    }

    private Map<String, String> environment(Path staging, long roomMib) {
        String[] jars = conf.getTrimmedStrings(YarnConfiguration.YARN_APPLICATION_CLASSPATH,
                YarnConfiguration.DEFAULT_YARN_CROSS_PLATFORM_APPLICATION_CLASSPATH);
        Map<String, String> environment = new HashMap<>();
        environment.put("CLASSPATH", "vonk-yarn.jar:" + String.join(":", jars));
        environment.put(ApplicationMaster.STAGING_VARIABLE, staging.toUri().toASCIIString());
        environment.put(ApplicationMaster.ROOM_VARIABLE, Long.toString(roomMib));
        return environment;
    }

    /** Uploads each "file NAME PATH" and "text NAME CONTENT" until "end". */
    private Map<String, LocalResource> stage(Path folder) throws IOException {
        FileSystem store = folder.getFileSystem(conf);
        FileSystem.mkdirs(store, folder, new FsPermission("700"));
        Map<String, LocalResource> resources = new HashMap<>();
        for (String[] item = link.receive(); !item[0].equals("end"); item = link.receive()) {
            Path path = new Path(folder, item[1]);
            try (OutputStream out = store.create(path)) {
                if (item[0].equals("file"))
                    Files.copy(new File(item[2]).toPath(), out);
                else
                    out.write(item[2].getBytes(StandardCharsets.UTF_8));
            }
            FileStatus status = store.getFileStatus(path);
            resources.put(item[1],
                    LocalResource.newInstance(URL.fromPath(status.getPath()),
                            LocalResourceType.FILE, LocalResourceVisibility.APPLICATION,
                            status.getLen(), status.getModificationTime()));
        }
        return resources;
    }

    private void removeStaging(ApplicationId id) {
        try {
            Path folder = stagingFolder(id);
            folder.getFileSystem(conf).delete(folder, true);
        } catch (IOException failure) {
            link.send("say", "", "Files may remain in .vonkStaging: " + Link.explain(failure));
        }
    }

    private void await(ApplicationId id) throws Exception {
        ApplicationReport report = yarn.getApplicationReport(id);
        for (Object shown = null; !hasEnded(report); report = yarn.getApplicationReport(id)) {
            if (report.getYarnApplicationState() != shown) link.send("say", "", summary(report));
            shown = report.getYarnApplicationState();
            Thread.sleep(POLL_MS);
        }
        removeStaging(id);
        boolean succeeded = report.getFinalApplicationStatus() == FinalApplicationStatus.SUCCEEDED;
        link.send(succeeded ? "say" : "failed", "", summary(report));
    }

    void status(String id) throws IOException, YarnException {
        link.send("say", "", summary(yarn.getApplicationReport(ApplicationId.fromString(id))));
    }

    void kill(String name) throws IOException, YarnException {
        ApplicationId id = ApplicationId.fromString(name);
        yarn.killApplication(id);
        removeStaging(id);
        status(name);
    }

    private static boolean hasEnded(ApplicationReport report) {
        switch (report.getYarnApplicationState()) {
            case FINISHED:
            case FAILED:
            case KILLED: return true;
            default: return false;
        }
    }

    private static String summary(ApplicationReport report) {
        Object state = hasEnded(report) ? report.getFinalApplicationStatus()
                                        : report.getYarnApplicationState();
        String reason = report.getDiagnostics() == null ? "" : report.getDiagnostics().trim();
        return "Application " + report.getApplicationId() + " is " + state
                + (reason.isEmpty() ? "" : ": " + reason);
    }
}
