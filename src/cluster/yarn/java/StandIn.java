package vonk.yarn;

import java.io.DataOutputStream;
import java.io.IOException;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.security.AMRMTokenIdentifier;

/**
 * Holds the ApplicationMaster's container in client mode with Kerberos. YARN gives the token of an
 * unmanaged ApplicationMaster only to a caller named exactly as the owner, and alice@REALM is not
 * named alice. A container does get its token, and this passes it on through the staging folder.
 */
public final class StandIn {
    static final int MIB = 384;

    private static final String TOKEN_FILE = "token";
    private static final int POLL_MS = 2000;

    private StandIn() {}

    public static void main(String[] arguments) throws Exception {
        YarnConfiguration conf = new YarnConfiguration();
        Staging staging = new Staging(conf);
        Credentials credentials = new Credentials();
        UserGroupInformation.getCurrentUser()
                .getTokens()
                .stream()
                .filter(token -> token.getKind().equals(AMRMTokenIdentifier.KIND_NAME))
                .forEach(token -> credentials.addToken(token.getKind(), token));
        Path draft = new Path(staging.folder, TOKEN_FILE + ".part");
        // This does not bring back a folder that has been removed.
        try (DataOutputStream out = staging.store.createFile(draft).build()) {
            credentials.writeTokenStorageToStream(out);
        }
        if (!staging.store.rename(draft, new Path(staging.folder, TOKEN_FILE))) {
            throw new IOException("cannot rename " + draft);
        }
        while (isWanted(staging)) Thread.sleep(POLL_MS);
        Runtime.getRuntime().halt(0);
    }

    /** The container's end would fail an application that has not finished. */
    private static boolean isWanted(Staging staging) {
        try {
            return staging.store.exists(staging.folder);
        } catch (IOException unknown) {
            return true;
        }
    }

    /** On the submitting machine. False if the container has not written the token yet. */
    static boolean takeToken(Staging staging) throws IOException {
        Path file = new Path(staging.folder, TOKEN_FILE);
        if (!staging.store.exists(file)) return false;
        UserGroupInformation.getCurrentUser().addCredentials(
                Credentials.readTokenStorageFile(file, staging.store.getConf()));
        staging.store.delete(file, false);
        return true;
    }
}
