package vonk.yarn;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.net.URLDecoder;
import java.nio.charset.StandardCharsets;

/** The lines to and from Vonk, as link.h describes them. One thread reads; any may send. */
final class Link {
    static final String VERSION = "1";

    private final BufferedReader in;
    private final OutputStream out;

    Link(InputStream in, OutputStream out) {
        this.in = new BufferedReader(new InputStreamReader(in, StandardCharsets.UTF_8));
        this.out = out;
    }

    /** The next message's fields, or null once Vonk has gone. */
    String[] receive() {
        try {
            String line = in.readLine();
            if (line == null) return null;
            String[] fields = line.split("\t", -1);
            for (int i = 0; i < fields.length; i++)
                fields[i] = URLDecoder.decode(fields[i], "UTF-8");
            return fields;
        } catch (IOException gone) {
            return null;
        }
    }

    synchronized void send(String kind, String subject, String text) {
        String line =
                kind + "\t" + subject + "\t" + text.trim().replaceAll("[\\s\\p{Cntrl}]+", " ");
        try {
            out.write((line + "\n").getBytes(StandardCharsets.UTF_8));
            out.flush();
        } catch (IOException gone) {
            // The reader finds out too.
        }
    }

    /** An exception's message without the stack traces that Hadoop's servers put into it. */
    static String explain(Throwable failure) {
        String text = failure.getMessage() == null ? failure.toString() : failure.getMessage();
        return text.split("\n\\s*at ")[0];
    }
}
