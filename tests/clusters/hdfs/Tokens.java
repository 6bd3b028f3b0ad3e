import java.io.DataOutputStream;
import java.io.FileOutputStream;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.token.Token;

/** Saves a token in each of Hadoop's formats, as FOLDER/WRITABLE and FOLDER/PROTOBUF. */
public final class Tokens {
    public static void main(String[] arguments) throws Exception {
        Token<?> token = new Token<>();
        token.decodeFromUrlString(arguments[0]);
        Credentials credentials = new Credentials();
        credentials.addToken(token.getService(), token);
        for (Credentials.SerializedFormat format : Credentials.SerializedFormat.values())
            try (DataOutputStream out =
                     new DataOutputStream(new FileOutputStream(arguments[1] + "/" + format))) {
                credentials.writeTokenStorageToStream(out, format);
            }
    }
}
