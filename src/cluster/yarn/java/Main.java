package vonk.yarn;

import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.IOException;
import java.util.Arrays;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.conf.YarnConfiguration;

/** Vonk's child on the user's machine. It takes Hadoop's settings and then one command. */
public final class Main {
    private Main() {}

    public static void main(String[] arguments) {
        Link link = new Link(System.in, new FileOutputStream(FileDescriptor.out));
        System.setOut(System.err);
        try {
            run(link, arguments[0]);
        } catch (Exception failure) {
            link.send("failed", "", Link.explain(failure));
        }
        link.send("closed", "", "");
        Runtime.getRuntime().halt(0);
    }

    private static void run(Link link, String version) throws Exception {
        if (!version.equals(Link.VERSION)) {
            throw new IllegalStateException("vonk-yarn.jar belongs to another version of Vonk");
        }
        YarnConfiguration conf = new YarnConfiguration();
        // Hadoop would wait a quarter of an hour for a ResourceManager that is not there.
        replaceDefault(conf, YarnConfiguration.RESOURCEMANAGER_CONNECT_MAX_WAIT_MS, "60000");
        replaceDefault(conf, YarnConfiguration.RESOURCEMANAGER_CONNECT_RETRY_INTERVAL_MS, "2000");
        replaceDefault(conf, "ipc.client.connect.max.retries", "1");
        replaceDefault(conf, "ipc.client.connect.max.retries.on.timeouts", "1");
        String[] message = link.receive();
        for (; message != null && message[0].equals("set"); message = link.receive()) {
            conf.set(message[1], message[2]);
        }
        if (message == null) return;
        logIn(conf);
        Client client = new Client(conf, link);
        switch (message[0]) {
            case "serve": client.serve(message); break;
            case "submit": client.submit(message); break;
            case "status": client.status(message[1]); break;
            case "kill": client.kill(message[1]); break;
            default: throw new IllegalArgumentException("unknown command " + message[0]);
        }
    }

    private static void logIn(YarnConfiguration conf) throws IOException {
        // kinit and libcurl heed this variable, but Java does not.
        String realms = System.getenv("KRB5_CONFIG");
        if (realms != null && !realms.isEmpty()) {
            System.getProperties().putIfAbsent("java.security.krb5.conf", realms.split(":")[0]);
        }
        UserGroupInformation.setConfiguration(conf);
        UserGroupInformation user = UserGroupInformation.getCurrentUser();
        if (UserGroupInformation.isSecurityEnabled() && !user.hasKerberosCredentials()
                && user.getTokens().isEmpty()) {
            throw new IOException("this cluster needs a Kerberos ticket from kinit, in a file;"
                    + " Java reads no other kind of KRB5CCNAME");
        }
    }

    private static void replaceDefault(YarnConfiguration conf, String key, String value) {
        String[] sources = conf.getPropertySources(key);
        if (sources == null || Arrays.stream(sources).allMatch(s -> s.endsWith("-default.xml"))) {
            conf.set(key, value);
        }
    }
}
