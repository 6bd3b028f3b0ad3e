package vonk.yarn;

import java.io.File;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.net.InetAddress;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Base64;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.function.Predicate;
import org.apache.hadoop.io.DataOutputBuffer;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.api.ApplicationConstants;
import org.apache.hadoop.yarn.api.protocolrecords.AllocateResponse;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ContainerExitStatus;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.ContainerLaunchContext;
import org.apache.hadoop.yarn.api.records.ContainerStatus;
import org.apache.hadoop.yarn.api.records.FinalApplicationStatus;
import org.apache.hadoop.yarn.api.records.LocalResource;
import org.apache.hadoop.yarn.api.records.Priority;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.client.api.AMRMClient;
import org.apache.hadoop.yarn.client.api.AMRMClient.ContainerRequest;
import org.apache.hadoop.yarn.client.api.NMClient;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.exceptions.YarnException;
import org.apache.hadoop.yarn.security.AMRMTokenIdentifier;
import org.apache.hadoop.yarn.util.resource.Resources;

/**
 * Obtains the containers that the driver asks for, runs the driver's script in each, and reports
 * their ends. It decides nothing. All state belongs to the thread that calls serve.
 */
public final class ApplicationMaster {
    static final String CAPACITY_VARIABLE = "VONK_YARN_CAPACITY_MIB";

    private static final int EAGER_MS = 100;
    private static final int HEARTBEAT_MS = 1000;
    private static final int LAUNCHERS = 16;
    private static final int LOG_TAIL = 600;

    private static final class Executor {
        String id;
        String script;
        String key;
        ContainerRequest request;
    }

    private final Link link;
    private final ApplicationId application;
    private final Credentials credentials;
    private final Map<String, LocalResource> executorFiles; // Or null.
    private final AMRMClient<ContainerRequest> manager = AMRMClient.createAMRMClient();
    private final NMClient nodes = NMClient.createNMClient();
    private final Resource largest;
    private final long capacityMib; // What the queue can ever give to executors.
    private final ExecutorService launchers = Executors.newFixedThreadPool(LAUNCHERS);
    private final BlockingQueue<Runnable> inbox = new LinkedBlockingQueue<>();
    private final Map<Long, Executor> waiting = new HashMap<>();
    private final Map<ContainerId, Executor> placed = new HashMap<>();
    private List<String> excluded = Collections.emptyList();
    private long lastRequest;
    private boolean driverStopped;
    private boolean driverGone;

    ApplicationMaster(YarnConfiguration conf, Link link, ApplicationId application,
            Credentials credentials, long capacityMib, Map<String, LocalResource> executorFiles)
            throws IOException, YarnException {
        this.link = link;
        this.executorFiles = executorFiles;
        this.capacityMib = capacityMib;
        this.application = application;
        this.credentials = credentials;
        manager.init(conf);
        manager.start();
        nodes.init(conf);
        nodes.start();
        String host = InetAddress.getLocalHost().getHostName();
        largest = manager.registerApplicationMaster(host, -1, "").getMaximumResourceCapability();
    }

    /** Cluster mode. The driver's script makes its program find the two named pipes. */
    public static void main(String[] arguments) throws Exception {
        // The other threads would keep a broken ApplicationMaster in its container.
        Thread.currentThread().setUncaughtExceptionHandler((thread, failure) -> {
            failure.printStackTrace();
            Runtime.getRuntime().halt(1);
        });
        YarnConfiguration conf = new YarnConfiguration();
        Credentials credentials = new Credentials();
        UserGroupInformation.getCurrentUser()
                .getCredentials()
                .getAllTokens()
                .stream()
                .filter(token -> !token.getKind().equals(AMRMTokenIdentifier.KIND_NAME))
                .forEach(token -> credentials.addToken(token.getService(), token));
        ContainerId own = ContainerId.fromString(System.getenv("CONTAINER_ID"));
        new ProcessBuilder("mkfifo", "-m", "600", "vonk-requests", "vonk-events").start().waitFor();
        // Opened both ways, a pipe neither waits for the driver nor ends between its contexts.
        RandomAccessFile requests = new RandomAccessFile("vonk-requests", "rw");
        RandomAccessFile events = new RandomAccessFile("vonk-events", "rw");
        Link link = new Link(
                new FileInputStream(requests.getFD()), new FileOutputStream(events.getFD()));
        ApplicationMaster master = new ApplicationMaster(conf, link,
                own.getApplicationAttemptId().getApplicationId(), credentials,
                Long.parseLong(System.getenv(CAPACITY_VARIABLE)), new Staging(conf).forExecutors());

        File log = new File(System.getenv("LOG_DIRS").split(",")[0], "driver-stderr");
        Process driver = new ProcessBuilder("/bin/sh", "vonk-driver.sh")
                                 .inheritIO()
                                 .redirectError(log)
                                 .start();
        driver.getOutputStream().close();
        FinalApplicationStatus status = FinalApplicationStatus.FAILED;
        String reason;
        try {
            status = master.serve(driver);
            int code = driver.exitValue();
            reason = code == 0 ? "" : "the driver exited with code " + code + ": " + tail(log);
        } catch (YarnException refusal) {
            reason = Link.explain(refusal);
        }
        try {
            new Staging(conf).remove();
        } finally {
            master.finish(status, reason);
            Runtime.getRuntime().halt(0);
        }
    }

    private static String tail(File log) throws IOException {
        try (RandomAccessFile in = new RandomAccessFile(log, "r")) {
            byte[] bytes = new byte[(int) Math.min(in.length(), LOG_TAIL)];
            in.seek(in.length() - bytes.length);
            in.readFully(bytes);
            return new String(bytes, StandardCharsets.UTF_8);
        }
    }

    /** Runs until `driver` ends or, if that is null, until the driver stops or hangs up. */
    FinalApplicationStatus serve(Process driver) throws Exception {
        Link.inBackground(this::readRequests);
        while (driver == null ? !driverStopped && !driverGone : driver.isAlive()) {
            AllocateResponse response = manager.allocate(0.1f);
            response.getAllocatedContainers().forEach(this::assign);
            response.getCompletedContainersStatuses().forEach(this::reportEnd);
            Runnable next =
                    inbox.poll(waiting.isEmpty() ? HEARTBEAT_MS : EAGER_MS, TimeUnit.MILLISECONDS);
            for (; next != null; next = inbox.poll()) next.run();
        }
        boolean succeeded = driver == null ? driverStopped : driver.exitValue() == 0;
        return succeeded ? FinalApplicationStatus.SUCCEEDED : FinalApplicationStatus.FAILED;
    }

    /** YARN then ends every container that is left. */
    void finish(FinalApplicationStatus status, String reason) throws IOException, YarnException {
        manager.unregisterApplicationMaster(status, driverGone ? "the driver died" : reason, "");
    }

    private void readRequests() {
        for (String[] message = link.receive(); message != null; message = link.receive()) {
            String[] fields = message;
            inbox.add(() -> obey(fields));
        }
        inbox.add(() -> driverGone = !driverStopped);
    }

    private void obey(String[] message) {
        switch (message[0]) {
            case "hello":
                releaseAll();
                exclude(Collections.emptyList());
                link.send("ready", application.toString(), "");
                break;
            case "exclude": exclude(names(message[1])); break;
            case "request": request(message); break;
            case "release": release(message[1]); break;
            case "stop":
                releaseAll();
                driverStopped = true;
                break;
            default: throw new IllegalArgumentException("unknown request " + message[0]);
        }
    }

    private static List<String> names(String list) {
        return list.isEmpty() ? Collections.emptyList()
                              : Arrays.asList(list.trim().split("\\s*,\\s*"));
    }

    private void exclude(List<String> hosts) {
        List<String> forgiven = new ArrayList<>(excluded);
        forgiven.removeAll(hosts);
        manager.updateBlacklist(hosts, forgiven);
        excluded = hosts;
    }

    /** "request ID CORES MIB RESOURCES HOSTS LABEL KEY SCRIPT" */
    private void request(String[] message) {
        Executor executor = new Executor();
        executor.id = message[1];
        executor.key = message[7];
        executor.script = message[8];
        try {
            Resource size =
                    Resource.newInstance(Long.parseLong(message[3]), Integer.parseInt(message[2]));
            for (String amount : names(message[4])) {
                size.setResourceValue(amount.split("=")[0], Long.parseLong(amount.split("=")[1]));
            }
            if (!Resources.fitsIn(size, largest)) {
                throw new IllegalArgumentException("an executor needs " + size
                        + ", but YARN's largest container is " + largest);
            }
            if (size.getMemorySize() > capacityMib && message[6].isEmpty()) {
                throw new IllegalArgumentException("an executor needs " + size
                        + ", but the queue's maximum capacity leaves " + capacityMib + " MiB");
            }
            // YARN takes either hosts or a label.
            boolean anywhere = message[5].isEmpty() || !message[6].isEmpty();
            executor.request =
                    ContainerRequest.newBuilder()
                            .capability(size)
                            .priority(Priority.newInstance(1))
                            .allocationRequestId(++lastRequest)
                            .nodes(anywhere ? null : message[5].split(","))
                            .nodeLabelsExpression(message[6].isEmpty() ? null : message[6])
                            .build();
            manager.addContainerRequest(executor.request);
            waiting.put(lastRequest, executor);
        } catch (RuntimeException failure) {
            link.send("refused", executor.id, Link.explain(failure));
        }
    }

    private void release(String id) {
        releaseIf(executor -> executor.id.equals(id));
    }

    private void releaseAll() {
        releaseIf(executor -> true);
    }

    private void releaseIf(Predicate<Executor> chosen) {
        waiting.values().stream().filter(chosen).forEach(
                e -> manager.removeContainerRequest(e.request));
        waiting.values().removeIf(chosen);
        placed.forEach((container, executor) -> {
            if (chosen.test(executor)) manager.releaseAssignedContainer(container);
        });
        placed.values().removeIf(chosen);
    }

    private void assign(Container container) {
        Executor executor = waiting.remove(container.getAllocationRequestId());
        if (executor == null) {
            manager.releaseAssignedContainer(container.getId());
            return;
        }
        manager.removeContainerRequest(executor.request);
        placed.put(container.getId(), executor);
        launchers.execute(() -> inbox.add(start(container, executor)));
    }

    /** On a launcher's thread, since a node may be slow to answer. Returns what follows from it. */
    private Runnable start(Container container, Executor executor) {
        ContainerId id = container.getId();
        String host = container.getNodeId().getHost();
        try {
            // YARN copies a container's command and environment into its logs, but not its
            // credentials. Their file ends with the one secret, where the script picks it up.
            Credentials own = new Credentials();
            credentials.getAllTokens().forEach(token -> own.addToken(token.getService(), token));
            own.addSecretKey(new Text("vonk"), executor.key.getBytes(StandardCharsets.UTF_8));
            // Encoded, the script is safe from the substitutions that YARN makes in a command.
            String script = Base64.getEncoder().encodeToString(
                    executor.script.getBytes(StandardCharsets.UTF_8));
            String command = "echo " + script
                    + " | base64 -d >vonk-executor.sh && exec /bin/sh vonk-executor.sh";
            nodes.startContainer(container, launchContext(command, executorFiles, own));
            return () -> {
                if (placed.containsKey(id)) link.send("running", executor.id, host);
            };
        } catch (IOException | YarnException | RuntimeException failure) {
            return () -> {
                if (placed.remove(id) == null) return;
                manager.releaseAssignedContainer(id);
                link.send(
                        "crashed", executor.id, id + " could not start: " + Link.explain(failure));
            };
        }
    }

    private void reportEnd(ContainerStatus status) {
        Executor executor = placed.remove(status.getContainerId());
        if (executor == null) return;
        int code = status.getExitStatus();
        boolean taken = code == ContainerExitStatus.ABORTED || code == ContainerExitStatus.PREEMPTED
                || code == ContainerExitStatus.DISKS_FAILED
                || code == ContainerExitStatus.KILLED_BY_RESOURCEMANAGER;
        String reason = status.getDiagnostics() == null ? "" : status.getDiagnostics();
        // The diagnostics end with the container's last words, after much else.
        if (reason.length() > LOG_TAIL && code > 0)
            reason = reason.substring(reason.length() - LOG_TAIL);
        link.send(taken ? "taken" : "crashed", executor.id,
                "YARN " + status.getContainerId() + " ended with exit code " + code + ": "
                        + reason);
    }

    static ContainerLaunchContext launchContext(String command,
            Map<String, LocalResource> resources, Credentials credentials) throws IOException {
        DataOutputBuffer tokens = new DataOutputBuffer();
        credentials.writeTokenStorageToStream(tokens);
        String logs = ApplicationConstants.LOG_DIR_EXPANSION_VAR;
        List<String> commands = command == null ? null
                                                : Collections.singletonList(command + " >" + logs
                                                        + "/stdout 2>" + logs + "/stderr");
        return ContainerLaunchContext.newInstance(resources, null, commands, null,
                ByteBuffer.wrap(tokens.getData(), 0, tokens.getLength()), null);
    }
}
