package vonk.yarn;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.net.URLDecoder;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;

/** The lines to and from Vonk, as link.h describes them. One thread receives; any sends. */
final class Link {
    static final String VERSION = "3";

    private static final String[] END = {};

    private final BlockingQueue<String[]> received = new LinkedBlockingQueue<>();
    private final OutputStream out;
    private volatile boolean closed;

    Link(InputStream in, OutputStream out) {
        this.out = out;
        inBackground(() -> readAll(in));
    }

    static void inBackground(Runnable work) {
        Thread thread = new Thread(work);
        thread.setDaemon(true);
        thread.start();
    }

    private void readAll(InputStream in) {
        BufferedReader lines =
                new BufferedReader(new InputStreamReader(in, StandardCharsets.UTF_8));
        try {
            for (String line = lines.readLine(); line != null; line = lines.readLine()) {
                String[] fields = line.split("\t", -1);
                for (int i = 0; i < fields.length; i++)
                    fields[i] = URLDecoder.decode(fields[i], "UTF-8");
                received.add(fields);
            }
        } catch (IOException gone) {
            // The same as an end.
        } finally {
            closed = true;
            received.add(END);
        }
    }

    /** Whether Vonk has gone. Its last messages may still be waiting. */
    boolean isClosed() {
        return closed;
    }

    /** The next message's fields, or null after the last. */
    String[] receive() {
        try {
            String[] message = received.take();
            if (message != END) return message;
            received.add(END);
        } catch (InterruptedException interrupted) {
            Thread.currentThread().interrupt();
        }
        return null;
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

    /** An exception's message, with its first cause's if that says more. */
    static String explain(Throwable failure) {
        Throwable cause = failure;
        while (cause.getCause() != null) cause = cause.getCause();
        String outer = message(failure);
        return outer.contains(message(cause).trim()) ? outer : outer + ": " + message(cause);
    }

    /** Without the stack traces that Hadoop's servers put into it. */
    private static String message(Throwable failure) {
        String text = failure.getMessage() == null ? failure.toString() : failure.getMessage();
        return text.split("\n\\s*at ")[0];
    }
}
