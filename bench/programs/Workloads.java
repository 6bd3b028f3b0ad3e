import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.Locale;
import java.util.zip.CRC32;
import org.apache.spark.SparkConf;
import org.apache.spark.api.java.JavaSparkContext;
import scala.Tuple2;

/** The programs of bench/c/workloads.c, for Spark. Usage: Workloads DATA NAME... */
public final class Workloads {
    private static final int PARTITIONS = 8;

    static long[] wordcount(JavaSparkContext spark, String data) {
        List<Tuple2<String, Long>> counts = spark.textFile(data + "/text", PARTITIONS)
            .flatMap(line -> Arrays.asList(line.split(" ")).iterator())
            .mapToPair(word -> new Tuple2<>(word, 1L))
            .reduceByKey(Long::sum)
            .collect();
        return new long[] {counts.size(), counts.stream().mapToLong(Tuple2::_2).max().orElse(0), 0};
    }

    static Iterator<long[]> digestOrder(Iterator<Tuple2<String, String>> records) {
        long[] digest = new long[3];
        CRC32 checksum = new CRC32();
        for (String last = ""; records.hasNext(); digest[0]++) {
            String key = records.next()._1();
            digest[1] += key.compareTo(last) < 0 ? 1 : 0;
            checksum.reset();
            checksum.update(key.getBytes(StandardCharsets.ISO_8859_1));
            digest[2] += checksum.getValue();
            last = key;
        }
        return List.of(digest).iterator();
    }

    static long[] sort(JavaSparkContext spark, String data) {
        return spark.textFile(data + "/records", PARTITIONS)
            .mapToPair(line -> new Tuple2<>(line.substring(0, 16), line.substring(17)))
            .sortByKey()
            .mapPartitions(Workloads::digestOrder)
            .reduce((a, b) -> new long[] {a[0] + b[0], a[1] + b[1], a[2] + b[2]});
    }

    public static void main(String[] arguments) {
        try (JavaSparkContext spark = new JavaSparkContext(new SparkConf())) {
            for (String name : Arrays.copyOfRange(arguments, 1, arguments.length)) {
                long start = System.nanoTime();
                long[] answer = name.equals("sort") ? sort(spark, arguments[0]) : wordcount(spark, arguments[0]);
                System.out.printf(Locale.ROOT, "{\"name\": \"%s\", \"seconds\": %.5f, \"answer\": %s}%n",
                    name, (System.nanoTime() - start) / 1e9, Arrays.toString(answer));
            }
        }
    }
}
