package vonk.yarn;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.ApplicationReport;
import org.apache.hadoop.yarn.api.records.ApplicationSubmissionContext;
import org.apache.hadoop.yarn.api.records.ContainerLaunchContext;
import org.apache.hadoop.yarn.api.records.FinalApplicationStatus;
import org.apache.hadoop.yarn.api.records.Priority;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.YarnApplicationAttemptState;
import org.apache.hadoop.yarn.client.api.YarnClient;
import org.apache.hadoop.yarn.client.util.YarnClientUtils;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.exceptions.YarnException;

/** Submits, watches and kills applications. */
final class Client {
    private static final String JAR = "vonk-yarn.jar";
    private static final int POLL_MS = 500;

    private final YarnConfiguration conf;
    private final Link link;
    private final YarnClient yarn = YarnClient.createYarnClient();
    private String namedQueue;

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
        namedQueue = message[2];
        app.setQueue(namedQueue.isEmpty() ? YarnConfiguration.DEFAULT_QUEUE_NAME : namedQueue);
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
        ApplicationId id = app.getApplicationId();
        String environment = message[5];
        boolean standsIn = UserGroupInformation.isSecurityEnabled();
        Staging staging = standsIn || !environment.isEmpty() ? new Staging(conf, id) : null;
        if (!standsIn) {
            app.setUnmanagedAM(true);
            app.setAMContainerSpec(ApplicationMaster.launchContext(null, null, credentials));
            yarn.submitApplication(app);
        } else {
            app.setResource(Resource.newInstance(StandIn.MIB, 1));
            submitWithContainer(app, StandIn.class, staging, credentials);
        }
        try {
            if (!environment.isEmpty()) staging.addFile(Staging.ENVIRONMENT, environment);
            awaitToken(id, standsIn ? staging : null);
            long capacityMib = queueLimitMib(queueOf(id)) - (standsIn ? StandIn.MIB : 0);
            ApplicationMaster master = new ApplicationMaster(conf, link, id, credentials,
                    capacityMib, staging == null ? null : staging.forExecutors());
            master.finish(master.serve(null), "");
        } catch (Exception failure) {
            String reason = Link.explain(failure);
            if (!hasEnded(yarn.getApplicationReport(id))) yarn.killApplication(id, reason);
            // YARN disowns an ApplicationMaster before it reports that the application has ended.
            String outcome = summary(yarn.getApplicationReport(id));
            throw outcome.contains(reason.trim()) ? failure : new YarnException(outcome);
        } finally {
            if (staging != null) removeStaging(id);
        }
    }

    /** The cluster's placement rules may have overruled the user. */
    private String queueOf(ApplicationId id) throws IOException, YarnException {
        return yarn.getApplicationReport(id).getQueue();
    }

    /** Gives this process the token with which an ApplicationMaster speaks to YARN. */
    private void awaitToken(ApplicationId id, Staging standIn) throws Exception {
        for (;; Thread.sleep(standIn == null ? 50 : POLL_MS)) {
            ApplicationReport report = yarn.getApplicationReport(id);
            if (hasEnded(report)) throw new YarnException(summary(report));
            if (standIn == null ? takeUnmanagedToken(report) : StandIn.takeToken(standIn)) return;
            if (link.isClosed()) throw new YarnException("the driver ended before it had started");
        }
    }

    private boolean takeUnmanagedToken(ApplicationReport report) throws IOException, YarnException {
        return report.getAMRMToken() != null
                && yarn.getApplicationAttemptReport(report.getCurrentApplicationAttemptId())
                                .getYarnApplicationAttemptState()
                        == YarnApplicationAttemptState.LAUNCHED
                && UserGroupInformation.getCurrentUser().addToken(
                        yarn.getAMRMToken(report.getApplicationId()));
    }

    /** Cluster mode: the ApplicationMaster gets a container, and starts the driver there. */
    void submit(String[] message) throws Exception {
        ApplicationSubmissionContext app = describe(message);
        ApplicationId id = app.getApplicationId();
        Staging staging = new Staging(conf, id);
        app.setResource(
                Resource.newInstance(Long.parseLong(message[6]), Integer.parseInt(message[5])));
        // A lost node is then made good as often as the cluster allows.
        if (conf.getBoolean("vonk.supervise", false)) app.setMaxAppAttempts(0);
        submitWithContainer(app, ApplicationMaster.class, staging, delegate());
        link.send("say", "", "Submitted as " + id);
        if (message[7].equals("true")) await(id);
    }

    /** Uploads each "file NAME PATH" and "text NAME CONTENT" until "end". */
    private void stageDriver(Staging staging) throws IOException {
        for (String[] item = link.receive(); !item[0].equals("end"); item = link.receive()) {
            if (item[0].equals("file")) {
                staging.addFile(item[1], item[2]);
            } else {
                byte[] text = item[2].getBytes(StandardCharsets.UTF_8);
                staging.add(item[1], new ByteArrayInputStream(text));
            }
        }
    }

    private void submitWithContainer(ApplicationSubmissionContext app, Class<?> main,
            Staging staging, Credentials credentials) throws Exception {
        // Without a queue's name, placement rules will choose one.
        long limitMib = namedQueue.isEmpty() ? Long.MAX_VALUE : queueLimitMib(namedQueue);
        long capacityMib = limitMib - app.getResource().getMemorySize();
        if (capacityMib < 0) {
            throw new YarnException("the first container needs " + app.getResource()
                    + ", but the queue's maximum capacity is " + limitMib + " MiB");
        }
        try {
            staging.add(JAR, main.getProtectionDomain().getCodeSource().getLocation().openStream());
            if (main == ApplicationMaster.class) stageDriver(staging);
            ContainerLaunchContext launch = ApplicationMaster.launchContext(
                    "${JAVA_HOME:+$JAVA_HOME/bin/}java -Xmx192m -XX:+UseSerialGC"
                            + " -XX:TieredStopAtLevel=1 " + main.getName(),
                    staging.resources, credentials);
            launch.setEnvironment(environment(staging, capacityMib));
            app.setAMContainerSpec(launch);
            yarn.submitApplication(app);
        } catch (Exception failure) {
            removeStaging(app.getApplicationId());
            throw failure;
        }
    }

    private Map<String, String> environment(Staging staging, long capacityMib) {
        String[] jars = conf.getTrimmedStrings(YarnConfiguration.YARN_APPLICATION_CLASSPATH,
                YarnConfiguration.DEFAULT_YARN_CROSS_PLATFORM_APPLICATION_CLASSPATH);
        Map<String, String> environment = new HashMap<>();
        environment.put("CLASSPATH", JAR + ":" + String.join(":", jars));
        environment.put(Staging.VARIABLE, staging.folder.toUri().toASCIIString());
        environment.put(ApplicationMaster.CAPACITY_VARIABLE, Long.toString(capacityMib));
        return environment;
    }

    private void removeStaging(ApplicationId id) {
        try {
            new Staging(conf, id).remove();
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
